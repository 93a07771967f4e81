package testbed

import (
	"path/filepath"
	"slices"
)

// Ordinary returns the command line that runs an ordinary launch line on the login
// host, with all that the cluster needs in the environment, and the launcher's own
// binding. Hydra's jobs may hang in MPI_Finalize here.
func (c *Cluster) Ordinary(m *MPI, command ...string) []string {
	agent := filepath.Join(c.dir, "agent")
	settings := []string{"env", "-u", "OMPI_MCA_hwloc_base_binding_policy", "-u", "PRTE_MCA_hwloc_default_binding_policy",
		"-u", "PRTE_MCA_rmaps_default_mapping_policy", "OMPI_MCA_topo=basic", "OMPI_MCA_btl_tcp_if_include=eth0"}
	switch {
	case m.Family == MPICH:
		settings = []string{"env", "HYDRA_LAUNCHER=rsh", "HYDRA_LAUNCHER_EXEC=" + agent, "HYDRA_IFACE=spine",
			"UCX_TLS=tcp,sm,self", "UCX_NET_DEVICES=eth0", "FI_TCP_IFACE=eth0"}
	case m.Major >= 5:
		settings = append(settings, "PRTE_MCA_plm_ssh_agent="+agent, "PRTE_MCA_plm_ssh_no_tree_spawn=1", "OMPI_MCA_btl=self,sm,tcp")
	default:
		settings = append(settings, "OMPI_MCA_plm_rsh_agent="+agent, "OMPI_MCA_plm_rsh_no_tree_spawn=1", "OMPI_MCA_btl=self,vader,tcp",
			"OMPI_MCA_oob_tcp_if_include=10.0.0.0/16")
	}
	return c.Command(slices.Concat(settings, command)...)
}
