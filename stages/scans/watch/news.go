package watch

import (
	"slices"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/subscriber"
)

// news is what some of the hub's events may have changed.
type news struct {
	// products lead to components, and names to the findings that rest on a record or on exploit evidence.
	products map[watched.Product]bool
	names    map[string]bool
	// osvRecords may now stand for another vulnerability in a tenant's VEX.
	osvRecords []string
	// everything is set if there is no telling, and recheck if no event asked for this.
	everything, recheck bool

	// about has the causes by the ids that they concern, in lower case, and by product. all is every one of them.
	about map[string]*scan.Cause
	all   scan.Cause
}

func newsOf(events []subscriber.Event) *news {
	n := &news{products: map[watched.Product]bool{}, names: map[string]bool{}, about: map[string]*scan.Cause{}}
	for _, e := range events {
		switch {
		case e.Consensus != nil:
			n.products[watched.ProductOf(e.Consensus.Product)] = true
			n.note(e.Time, e.Consensus.Records, strings.ToLower(e.Consensus.Vulnerability), string(e.Consensus.Product))
		case e.Exploit != nil:
			id := strings.ToLower(e.Exploit.Vulnerability)
			n.names[id] = true
			n.note(e.Time, []record.Ref{e.Exploit.Record}, id)
		case e.Advisory != nil:
			id := strings.ToLower(e.Advisory.Record.ID)
			subjects := []string{id}
			for _, key := range e.Advisory.Products {
				n.products[watched.ProductOf(key)], subjects = true, append(subjects, string(key))
			}
			if n.names[id] = true; e.Advisory.Record.Source == "osv" {
				n.osvRecords = append(n.osvRecords, id)
			}
			n.everything = n.everything || e.Advisory.Truncated
			n.note(e.Time, []record.Ref{e.Advisory.Record}, subjects...)
		}
	}
	return n
}

func (n *news) note(at time.Time, records []record.Ref, subjects ...string) {
	add(&n.all, scan.Cause{Records: records, At: at})
	for _, subject := range subjects {
		if n.about[subject] == nil {
			n.about[subject] = &scan.Cause{}
		}
		add(n.about[subject], scan.Cause{Records: records, At: at})
	}
}

// causeRecords bounds the records that a cause names.
const causeRecords = 16

func add(to *scan.Cause, more scan.Cause) {
	for _, r := range more.Records {
		if len(to.Records) < causeRecords && !slices.Contains(to.Records, r) {
			to.Records = append(to.Records, r)
		}
	}
	if more.At.After(to.At) {
		to.At = more.At
	}
}

// cause names the records that bear most closely on a finding, which may be nil.
func (n *news) cause(f *watched.Body) scan.Cause {
	if n.recheck {
		return scan.Cause{Kind: scan.ByRecheck}
	}
	cause := scan.Cause{Kind: scan.ByAdvisory}
	if f == nil {
		add(&cause, n.all)
		return cause
	}
	for _, subjects := range [][]string{f.Names, {string(f.Product)}} {
		for _, subject := range subjects {
			if about := n.about[subject]; about != nil {
				add(&cause, *about)
			}
		}
		if !cause.At.IsZero() {
			return cause
		}
	}
	cause.At = n.all.At
	return cause
}

func always(cause scan.Cause) func(*watched.Body) scan.Cause {
	return func(*watched.Body) scan.Cause { return cause }
}
