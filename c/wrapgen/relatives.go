package main

// A build also serves other libraries of its ABI, and it never sees a call for
// which it has no stub. So these functions are wrapped even if the header lacks
// them. They are those that move data, or make a communicator.

// newerStandard is what Open MPI 5 and MPICH 4 have added, less the persistent
// operations, whose start leaves a gap.
const newerStandard = `
int MPI_Isendrecv(const void *, int, MPI_Datatype, int, int, void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
int MPI_Isendrecv_replace(void *, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Request *);
int MPIX_Comm_agree(MPI_Comm, int *);
int MPIX_Comm_iagree(MPI_Comm, int *, MPI_Request *);
int MPIX_Comm_shrink(MPI_Comm, MPI_Comm *);
int MPIX_Comm_ishrink(MPI_Comm, MPI_Comm *, MPI_Request *);
`

// mpichRelatives is the extensions of MPICH 5 and MVAPICH 4, where a stream is an
// int, and Intel MPI's notified transfers.
const mpichRelatives = `
int MPIX_Stream_comm_create(MPI_Comm, int, MPI_Comm *);
int MPIX_Stream_comm_create_multiplex(MPI_Comm, int, int *, MPI_Comm *);
int MPIX_Stream_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, int, int);
int MPIX_Stream_send_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, int, int);
int MPIX_Stream_isend(const void *, int, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Request *);
int MPIX_Stream_isend_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Request *);
int MPIX_Stream_recv(void *, int, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Status *);
int MPIX_Stream_recv_c(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Status *);
int MPIX_Stream_irecv(void *, int, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Request *);
int MPIX_Stream_irecv_c(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, int, int, MPI_Request *);
int MPIX_Send_enqueue(const void *, int, MPI_Datatype, int, int, MPI_Comm);
int MPIX_Send_enqueue_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
int MPIX_Isend_enqueue(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
int MPIX_Isend_enqueue_c(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
int MPIX_Recv_enqueue(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
int MPIX_Recv_enqueue_c(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
int MPIX_Irecv_enqueue(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
int MPIX_Irecv_enqueue_c(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
int MPIX_Allreduce_enqueue(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
int MPIX_Allreduce_enqueue_c(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);
int MPIX_Threadcomm_init(MPI_Comm, int, MPI_Comm *);
int MPIX_Put_notify(const void *, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, int, MPI_Win);
int MPIX_Put_notify_c(const void *, MPI_Count, MPI_Datatype, int, MPI_Aint, MPI_Count, MPI_Datatype, int, MPI_Win);
int MPIX_Get_notify(void *, int, MPI_Datatype, int, MPI_Aint, int, MPI_Datatype, int, MPI_Win);
int MPIX_Get_notify_c(void *, MPI_Count, MPI_Datatype, int, MPI_Aint, MPI_Count, MPI_Datatype, int, MPI_Win);
`

var relatives = map[string]string{"openmpi": newerStandard, "mpich": newerStandard + mpichRelatives}

// addRelatives treats the library as if it had the functions of its relatives.
func (lib *library) addRelatives() {
	declared, _ := parseHeader(relatives[lib.abi])
	for name, function := range declared {
		if _, known := lib.declared[name]; !known {
			lib.declared[name] = function
		}
		if !lib.exported[name] {
			lib.exported[name], lib.exported[twinOf(name)] = true, true
		}
	}
}
