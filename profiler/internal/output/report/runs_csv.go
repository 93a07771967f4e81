package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"commlens/profiler/internal/analysis/runs"
	"commlens/profiler/internal/textfile"
)

// RunsCSV writes a row for each run. Columns are only ever added at the end.
func RunsCSV(out io.Writer, all []runs.Run) error {
	rows := [][]string{strings.Fields(
		"run user program job_id start world_size elapsed_s comm_share partial core_s lost_core_s finding message pack")}
	for _, r := range all {
		rows = append(rows, []string{
			textCell(r.Path), textCell(r.User), textCell(r.Program), textCell(r.JobID), r.Start.Format(time.RFC3339),
			strconv.Itoa(r.WorldSize), numberCell(r.Elapsed), numberCell(r.CommShare), strconv.FormatBool(r.Partial),
			numberCell(r.Used), numberCell(r.Lost), r.Finding.Kind, textCell(r.Finding.Message), textCell(r.Pack),
		})
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// RunGroupsCSV writes a row for each group, with its main cause. The first column is named by.
func RunGroupsCSV(out io.Writer, groups []runs.Group, by string) error {
	rows := [][]string{strings.Fields(by + " runs comm_share core_s lost_core_s cause cause_lost_core_s cause_run")}
	for _, group := range groups {
		cause := group.Causes[0]
		rows = append(rows, []string{
			textCell(group.Name), strconv.Itoa(group.Runs), numberCell(group.CommShare), numberCell(group.Used),
			numberCell(group.Lost), cause.Kind, numberCell(cause.Lost), textCell(cause.Example),
		})
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// textCell keeps another user's text from acting on a spreadsheet or a terminal.
func textCell(text string) string { return textfile.Text(Plain(text)) }

func numberCell(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
