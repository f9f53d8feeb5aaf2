package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/weft-hpc/weft/internal/libmpi"
)

// loadGTL loads Cray's GPU transport layer if the site has asked for GPU support. Cray's compiler wrappers link it into
// C programs, and MPI_Init aborts without it. The error matters only if the MPI library turns out to be Cray's.
func loadGTL() error {
	if number("MPICH_GPU_SUPPORT_ENABLED") == 0 {
		return nil
	}
	// The craype-accel module names the target. The MPI module has the linker's flags for each target.
	target := os.Getenv("CRAY_ACCEL_TARGET")
	names := []string{"mpi_gtl_cuda", "mpi_gtl_hsa", "mpi_gtl_ze"} // each loads only where its GPU's runtime is
	if name, ok := strings.CutPrefix(strings.TrimSpace(os.Getenv("PE_MPICH_GTL_LIBS_"+target)), "-l"); ok {
		names = []string{name}
	}
	var dirs []string
	if dir, ok := strings.CutPrefix(strings.TrimSpace(os.Getenv("PE_MPICH_GTL_DIR_"+target)), "-L"); ok {
		dirs = append(dirs, dir)
	}
	if root := os.Getenv("CRAY_MPICH_ROOTDIR"); root != "" {
		dirs = append(dirs, filepath.Join(root, "gtl/lib"))
	}
	dirs = append(append(dirs, filepath.SplitList(os.Getenv("CRAY_LD_LIBRARY_PATH"))...), "") // the last is the linker's own search
	var failures []error
	for _, dir := range dirs {
		for _, name := range names {
			for _, suffix := range []string{".so.0", ".so"} {
				path := filepath.Join(dir, "lib"+name+suffix)
				if _, err := os.Stat(path); err != nil && dir != "" {
					continue
				}
				err := libmpi.Open(path)
				if err == nil {
					return nil
				}
				failures = append(failures, fmt.Errorf("  %w", err))
			}
		}
	}
	return fmt.Errorf("MPICH_GPU_SUPPORT_ENABLED is set, and Cray's GTL library cannot be loaded; load your GPU's craype-accel module, or unset it. Tried:\n%w",
		errors.Join(failures...))
}
