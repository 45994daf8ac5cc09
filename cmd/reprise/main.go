// Reprise records a session through its proxy and replays either side.
package main

import "github.com/reprise/reprise/cmd"

func main() { cmd.Main() }
