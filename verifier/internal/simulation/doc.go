// Package simulation has only tests. They run the real driver and the real judge
// against drawn backends on a fake clock, and compare each verdict with the truth.
package simulation
