package match

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/platform"
	"github.com/vulnstream/vulnstream/schema/version"
)

// admitRPM reports whether a statement is about this RPM's kind of name and its
// module stream, and settles how their epochs compare.
func (q *inquiry) admitRPM(e *evidence) bool {
	named := e.condition(fact.RPMName)
	if e.route == ownName && named == fact.SourceRPM ||
		e.route == sourceName && (named == fact.BinaryRPM || named == "" && q.Source == q.Package) {
		return false
	}
	a := e.Applicability
	bound := cmp.Or(a.Fixed, a.LastAffected, a.Introduced, a.IntroducedExclusive)
	if !q.inModule(e, bound) {
		return false
	}

	// A source RPM's file name has no epoch, and neither have some publishers' source versions.
	installedKnown := hasEpoch(e.installed) || q.statesEpochs() && (e.route == ownName || q.Source == q.Package)
	// Hardened Images' fixes leave out epochs that are not zero.
	e.ignoreEpochs = !installedKnown || !hasEpoch(bound) && (e.route == sourceName || a.Platform.Release == platform.HardenedImages)
	if !q.statesEpochs() && hasEpoch(bound) {
		q.note("no RPM states an epoch, so versions are compared without epochs")
	}
	return true
}

// inModule reports whether a statement may be about the RPM's module stream.
func (q *inquiry) inModule(e *evidence, bound string) bool {
	modules := e.condition(fact.RPMModule)
	modular := q.Module != "" || platform.Modular(q.Version)
	if modules == "" {
		// That the plain package is clear says nothing of a module's build.
		return !modular || bound == "" && !clears(e.Status) || platform.Modular(bound)
	}
	if !modular && strings.Contains(q.Version, "-") {
		return false // its release would have said so
	}
	alternatives := strings.Split(modules, ",")
	if q.Module != "" && modules != fact.AnyModule {
		return slices.Contains(alternatives, q.Module)
	}
	// Unlabelled, a package or a fix that is numbered like its stream still shows which it is in.
	if _, stream, ok := strings.Cut(q.Module, ":"); ok && inSeries(e.installed, stream) && inSeries(bound, stream) {
		return true
	}
	for _, module := range alternatives {
		if _, stream, ok := strings.Cut(module, ":"); ok && inSeries(bound, stream) {
			return inSeries(e.installed, stream)
		}
	}
	e.unchecked = append(e.unchecked, fact.Condition{Kind: fact.RPMModule, Value: modules})
	return true
}

// inSeries reports whether an RPM's version begins with a number, as 9.6.22 does with 9.6.
func inSeries(v, series string) bool {
	rest, ok := strings.CutPrefix(version.WithoutEpoch(v), series)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '-')
}
