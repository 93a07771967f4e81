package otf2

// Anchor is the file that readers open.
const Anchor = "traces.otf2"

// None refers to no definition, and to no root.
const None = ^uint32(0)

// The roots of a collective across an intercommunicator, within the root's group.
const (
	RootSelf      = None - 1
	RootThisGroup = None - 2
)

// Operation is a kind of collective.
type Operation uint8

// The operations, as OTF2 numbers them.
const (
	Barrier Operation = iota
	Bcast
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Alltoallw
	Allreduce
	Reduce
	ReduceScatter
	Scan
	Exscan
	ReduceScatterBlock
	CreateHandle
	DestroyHandle
	Allocate
	Deallocate
)

// Paradigm says whose a region or a group is.
type Paradigm uint8

// The paradigms, as OTF2 numbers them.
const (
	User  Paradigm = 1
	MPI   Paradigm = 4
	SHMEM Paradigm = 13
)

// Role says what a region does.
type Role uint8

// The roles, as OTF2 numbers them.
const (
	RoleFunction     Role = 1
	RoleCode         Role = 4
	RoleBarrier      Role = 15
	RoleOneToAll     Role = 23
	RoleAllToOne     Role = 24
	RoleAllToAll     Role = 25
	RoleCollective   Role = 26
	RoleFileIO       Role = 27
	RolePointToPoint Role = 28
	RoleOneSided     Role = 29
	RoleAllocate     Role = 35
	RoleDeallocate   Role = 36
)

// Definitions is what events refer to, each by its index in its list.
type Definitions struct {
	Creator, Description string
	StartUnixNs          int64 // of moment 0
	Processes            []Process
	Regions              []Region
	Sources              []Source
	Groups               []Group
	Comms                []Comm
	Windows              []uint32 // the communicator of each
	Counters             []string // in bytes
	Attributes           []string // numbers; the one after them is the source line
}

// Process is one rank.
type Process struct {
	Name, Host string
	Threads    []*Location
}

// Region is a function, or a stretch of code that the user named.
type Region struct {
	Name     string
	Role     Role
	Paradigm Paradigm
}

// Source is a line of the program.
type Source struct {
	File string
	Line int
}

// Group lists indexes into Processes.
type Group struct {
	Paradigm Paradigm
	Members  []uint64
}

// Comm is a communicator. Remote is None unless it is an intercommunicator.
type Comm struct {
	Name          string
	Group, Remote uint32
}

// Envelope describes a message. Peer is a rank in Comm. Request is 0 in a blocking call.
type Envelope struct {
	Peer, Comm, Tag uint32
	Bytes, Request  uint64
}

// Collective is one member's share in a collective.
type Collective struct {
	Operation
	Comm, Root     uint32 // with OneSided, Comm is a window
	Sent, Received uint64
	Request        uint64
	OneSided       bool
}

// Access is a put, a get, or both at once, which is a fetching atomic.
type Access struct {
	Window, Peer   uint32
	Puts, Gets     bool
	Sent, Received uint64
	ID             uint64
	Blocking       bool
}
