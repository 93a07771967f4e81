package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/output/export"
	"commlens/profiler/internal/output/report"
)

// readPath reads a file, or stdin for "-".
func readPath[T any](
	command *cobra.Command, path string, read func(name string, in io.Reader) (T, error),
) (result T, err error) {
	if path == "-" {
		return read("stdin", command.InOrStdin())
	}
	file, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	return read(path, file)
}

// writePath writes a file, or stdout for "-". If it fails or is interrupted, the
// file is left as it was.
func writePath(command *cobra.Command, path string, write func(io.Writer) error) error {
	return writePathWithin(command, path, os.ModePerm, write)
}

// writePathWithin is writePath for a file that gets no permission beyond most.
func writePathWithin(command *cobra.Command, path string, most os.FileMode, write func(io.Writer) error) error {
	if path == "-" {
		return write(command.OutOrStdout())
	}
	ctx, stop := interruptible(command)
	defer stop()
	return export.ToFileWithin(path, most, func(out io.Writer) error {
		done := make(chan error, 1)
		go func() { done <- write(out) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done(): // write ends with the process
			return context.Cause(ctx)
		}
	})
}

// interruptible turns the first signal that would end the tool into the end of a
// context, so that it can clean up. One that is ignored, as under nohup, stays so.
func interruptible(command *cobra.Command) (context.Context, context.CancelFunc) {
	signals := []os.Signal{syscall.SIGTERM}
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signals = append(signals, s)
		}
	}
	ctx, stop := signal.NotifyContext(command.Context(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// overwrites reports whether writing one path would replace the file at another.
func overwrites(written, read string) bool {
	target, err := os.Stat(written)
	if err != nil || !target.Mode().IsRegular() {
		return false
	}
	input, err := os.Stat(read)
	return err == nil && os.SameFile(input, target)
}

func isTerminal(out io.Writer) bool {
	_, ok := report.Terminal(out)
	return ok
}
