package main

import (
	"fmt"
	"os"
	"text/tabwriter"
	"time"
)

// A rate is how much one tool did with its CPU time.
type rate struct {
	name  string
	count int
	cpu   time.Duration
	note  string
}

func (r rate) perCPUSecond() float64 { return float64(r.count) / r.cpu.Seconds() }

// printRates prints a table, with each rate as a multiple of the first.
func printRates(title, unit string, rates []rate) error {
	fmt.Printf("%s\n\n", title)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\t%s\tper CPU-second\tratio\t\n", unit)
	for _, r := range rates {
		fmt.Fprintf(table, "%s\t%d\t%.0f\t%.2fx\t%s\n", r.name, r.count, r.perCPUSecond(), r.perCPUSecond()/rates[0].perCPUSecond(), r.note)
	}
	fmt.Fprintln(table)
	return table.Flush()
}
