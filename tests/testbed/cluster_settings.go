package testbed

import "path/filepath"

// Settings returns the NAME=value pairs under which an ordinary launch line
// reaches the cluster's hosts. They go after those of m.Environment. Hydra's jobs
// may hang in MPI_Finalize here.
func (c *Cluster) Settings(m *MPI) []string {
	agent := filepath.Join(c.dir, "agent")
	if m.Family == MPICH {
		return []string{
			"HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC=" + agent, "HYDRA_IFACE=spine",
			"UCX_TLS=tcp,sm,self", "UCX_NET_DEVICES=eth0", "FI_TCP_IFACE=eth0",
		}
	}
	settings := []string{"OMPI_MCA_topo=basic", "OMPI_MCA_btl_tcp_if_include=eth0"}
	if m.Major >= 5 {
		return append(settings, "PRTE_MCA_plm_ssh_agent="+agent, "PRTE_MCA_plm_ssh_no_tree_spawn=1", "OMPI_MCA_btl=self,sm,tcp",
			"PRTE_MCA_hwloc_default_binding_policy=")
	}
	return append(settings, "OMPI_MCA_plm_rsh_agent="+agent, "OMPI_MCA_plm_rsh_no_tree_spawn=1", "OMPI_MCA_btl=self,vader,tcp",
		"OMPI_MCA_oob_tcp_if_include=10.0.0.0/16", "OMPI_MCA_hwloc_base_binding_policy=")
}
