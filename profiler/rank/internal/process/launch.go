package process

import (
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"commlens/profiler/format"
)

// RunName returns a folder name on which all ranks of a launch agree without
// talking, and which another launch is unlikely to share.
func RunName(env Environment, launch string, worldSize int) string {
	key := launcherKey(env)
	if worldSize == 1 {
		host, _ := os.Hostname() // the time alone nearly suffices
		key = fmt.Sprint(host, os.Getpid(), time.Now().UnixNano())
	}
	h := fnv.New64a()
	_, _ = h.Write([]byte(launch + "\x00" + key)) // a hash cannot fail
	return fmt.Sprintf("%s%dp-%010x", format.RunPrefix, worldSize, h.Sum64()>>24)
}

// launcherKey asks the innermost launcher only. A scheduler's variables can
// differ between the ranks of an mpirun that runs under it.
func launcherKey(env Environment) string {
	if id := env["I_MPI_HYDRA_UUID"]; id != "" {
		return id
	}
	if env["HYDI_CONTROL_FD"] != "" || env["MPI_LOCALRANKID"] != "" {
		if key := hydraKey(); key != "" {
			return key
		}
	}
	for _, names := range [][]string{
		{"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}, // the second is random
		{"PALS_APID"},
		{"ALPS_APP_ID"},
		{"FLUX_JOB_ID"},
		{"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"},
		{"PBS_JOBID"},
		{"LSB_JOBID"},
	} {
		if env[names[0]] != "" {
			var key strings.Builder
			for _, name := range names {
				key.WriteString(env[name] + " ")
			}
			return key.String()
		}
	}
	return ""
}

// hydraKey reads the command line of the proxy that Hydra started this rank
// from: mpiexec's address, and the number of the world, which a spawn raises.
func hydraKey() string {
	folder := self
	for range 32 {
		parent := field(folder+"/status", "PPid")
		if parent == "" || parent == "0" {
			break
		}
		folder = "/proc/" + parent
		command := commandLine(folder)
		if len(command) == 0 || !strings.Contains(filepath.Base(command[0]), "pmi_proxy") {
			continue
		}
		var key strings.Builder
		for _, option := range []string{"--control-port", "--pgid"} {
			if i := slices.Index(command[:len(command)-1], option); i >= 0 {
				key.WriteString(command[i+1] + " ")
			}
		}
		return key.String()
	}
	return ""
}
