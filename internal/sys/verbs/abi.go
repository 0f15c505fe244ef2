package verbs

import "structs"

// DeviceAttr holds the limits of a device.
type DeviceAttr struct {
	_               structs.HostLayout `c:"ibv_device_attr"`
	_               [64]byte
	GUID            [8]byte `c:"node_guid"`
	_               uint64
	MaxMRSize       uint64 `c:"max_mr_size"`
	_               uint64
	Vendor          uint32 `c:"vendor_id"`
	_               [2]uint32
	MaxQP           int32 `c:"max_qp"`
	MaxQPWR         int32 `c:"max_qp_wr"`
	_               uint32
	MaxSGE          int32 `c:"max_sge"`
	_               [2]int32
	MaxCQE          int32 `c:"max_cqe"`
	MaxMR           int32 `c:"max_mr"`
	_               int32
	MaxQPRdAtom     int32 `c:"max_qp_rd_atom"`
	_               [2]int32
	MaxQPInitRdAtom int32 `c:"max_qp_init_rd_atom"`
	_               [13]int32
	MaxSRQ          int32 `c:"max_srq"`
	MaxSRQWR        int32 `c:"max_srq_wr"`
	_               [7]byte
	Ports           uint8 `c:"phys_port_cnt"`
}

// PortAttr is the state of a port.
type PortAttr struct {
	_          structs.HostLayout `c:"ibv_port_attr"`
	State      PortState          `c:"state"`
	MaxMTU     MTU                `c:"max_mtu"`
	ActiveMTU  MTU                `c:"active_mtu"`
	GIDs       int32              `c:"gid_tbl_len"`
	_          uint32
	MaxMessage uint32 `c:"max_msg_sz"`
	_          [5]uint16
	LID        uint16 `c:"lid"`
	_          [10]uint8
	LinkLayer  LinkLayer `c:"link_layer"`
	Flags      uint8     `c:"flags"`
	_          uint16
}

// SGE is one range of a work request.
type SGE struct {
	_    structs.HostLayout `c:"ibv_sge"`
	Addr uint64             `c:"addr"`
	Len  uint32             `c:"length"`
	LKey uint32             `c:"lkey"`
}

// SendWR is a work request for a send queue. Next chains requests for one post.
type SendWR struct {
	_          structs.HostLayout `c:"ibv_send_wr"`
	ID         uint64             `c:"wr_id"`
	Next       *SendWR            `c:"next"`
	SGEs       *SGE               `c:"sg_list"`
	NumSGE     int32              `c:"num_sge"`
	Op         Opcode             `c:"opcode"`
	Flags      SendFlags          `c:"send_flags"`
	_          uint32
	RemoteAddr uint64 `c:"wr.rdma.remote_addr"`
	RKey       uint32 `c:"wr.rdma.rkey"`
	_          [19]uint32
}

// RecvWR is a work request for a receive queue. Next chains requests for one post.
type RecvWR struct {
	_      structs.HostLayout `c:"ibv_recv_wr"`
	ID     uint64             `c:"wr_id"`
	Next   *RecvWR            `c:"next"`
	SGEs   *SGE               `c:"sg_list"`
	NumSGE int32              `c:"num_sge"`
}

// WC is a work completion. Unless Status is Success, only ID, Status, VendorErr and
// QPNum are set.
type WC struct {
	_         structs.HostLayout `c:"ibv_wc"`
	ID        uint64             `c:"wr_id"`
	Status    Status             `c:"status"`
	Op        WCOpcode           `c:"opcode"`
	VendorErr uint32             `c:"vendor_err"`
	Len       uint32             `c:"byte_len"`
	_         uint32
	QPNum     uint32 `c:"qp_num"`
	_         [14]byte
}

// QPCap holds the sizes of a queue pair.
type QPCap struct {
	_       structs.HostLayout `c:"ibv_qp_cap"`
	SendWR  uint32             `c:"max_send_wr"`
	RecvWR  uint32             `c:"max_recv_wr"`
	SendSGE uint32             `c:"max_send_sge"`
	RecvSGE uint32             `c:"max_recv_sge"`
	Inline  uint32             `c:"max_inline_data"`
}
