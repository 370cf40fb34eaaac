//go:build unix

package promises_test

func (o *observer) handOver() {
	o.json("audit snapshot", "done", "-o", "snapshot.zip")
	o.json("audit snapshot", "damaged", "damaged", "-o", "damaged.zip")
	o.json("audit snapshot", "no journal", "empty", "-o", "empty.zip")
	o.json("audit verify", "valid archive", "snapshot.zip")
}
