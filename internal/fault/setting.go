package fault

import "errors"

// ErrSetting marks a lane's failure to do as the user has asked, and keeps the worker from
// starting. To carry on with other lanes would hide it until a peer was slow or out of reach.
var ErrSetting = errors.New("a setting cannot be met")
