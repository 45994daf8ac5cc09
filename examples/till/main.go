// Command till is Reprise with one more codec, written in Go.
//
//	go run ./examples/till record sales --browser https://till.test
package main

import "github.com/reprise/reprise/cmd"

func main() { cmd.Main(bind) }
