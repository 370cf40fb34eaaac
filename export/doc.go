// Package export keeps checkpoints of a journal somewhere else, so that putting
// an older copy of the journal back, or deleting it, can be caught.
//
// [Run] is one export: it verifies the journal, proves that it extends what
// each [Store] holds, asks the witnesses, and adds a signed checkpoint. [Read]
// is the other side: it checks what the stores hold, for package verify to
// compare with a journal. [Restore] rebuilds a journal from a mirror, and
// [Logs] lists the logs that share a store.
//
// The stores are the subpackages folder and s3. docs/stores.md gives the names
// and the content of their objects.
package export
