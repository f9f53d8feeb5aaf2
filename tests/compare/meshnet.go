package main

// meshnetRows set package meshnet beside loopback TCP, for ranks that are free to move or each bound to a core.
func meshnetRows(binding string) []row {
	against := func(label, name string, bytes int, target float64) row {
		return faster(label+", against loopback TCP", weft("Loopback"+name, bytes, 1), weft("Meshnet"+name, bytes, 1), target)
	}
	return under(setting{flags: "--bind-to " + binding}, "Meshnet, bound to "+binding+": ",
		against("a net/rpc call", "RPC", 4, 5),
		against("writes of 32 KiB", "Stream", 32<<10, 3),
		against("writes of 1 MiB", "Stream", 1<<20, 3))
}
