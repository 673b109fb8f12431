package capacity

import "context"

// Calm lets the tests ask whether the watch would skip a measurement.
func (g *Gate) Calm(ctx context.Context, last State) bool { return g.calm(ctx, last) }
