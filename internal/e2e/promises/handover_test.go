//go:build unix

package promises_test

func (o *observer) handOver() {
	o.json("audit snapshot", "done", "-o", "snapshot.zip")
	o.json("audit snapshot", "damaged", "damaged", "-o", "damaged.zip")
	o.json("audit snapshot", "no journal", "empty", "-o", "empty.zip")
	o.json("audit verify", "valid archive", "snapshot.zip")

	share := func(situation string, args ...string) {
		o.json("audit share", situation, o.withSecret(append(args, "--recipient", o.newRecipient("later.txt"))...)...)
	}
	share("damaged", "--journal", "damaged", "-o", "damaged.keys")
	share("no session", "--until", "2001-01-01", "-o", "none.keys")
	share("done", "-o", "keys")
}
