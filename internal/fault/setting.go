package fault

import "errors"

// ErrSetting marks a lane's failure to apply a setting, and keeps the worker from starting.
// Carrying on with other lanes would hide the problem until a peer was slow or unreachable.
var ErrSetting = errors.New("a setting cannot be met")
