// Package run reads the profiles of one job, from its folder or from a pack.
//
// [Open] opens a run, and [Find] picks the newest in a folder of runs.
// [Run.Each] streams its profiles in rank order, so a run of any size is read in
// little memory. Every profile is validated: its indexes need no checks. A rank
// whose file is missing or damaged does not fail the reading; [Coverage] names it.
//
// A profile holds addresses, which [commlens/profiler/symbol.ForRun] turns into
// source lines. [Run.File] gives one rank's trace, and [Run.Pack] writes
// the run as one file.
package run
