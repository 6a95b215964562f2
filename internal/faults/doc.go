// Package faults tests the registry's real binary under crashes, overload and
// time. The tests need Linux, and run only when TEST_FAULTS is set; see
// docs/reliability.md.
package faults
