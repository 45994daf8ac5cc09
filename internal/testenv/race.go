//go:build race

package testenv

// HasRaceDetector reports whether the race detector is on. With it, sync.Pool drops items at random.
const HasRaceDetector = true
