// Package cli is the command line. Results go to standard output, and logs and
// progress to standard error.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/hashicorp/go-hclog"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/ops/internal/config"
	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// Exit codes, besides 0.
const (
	exitFound       = 1 // a check ran, and found what it looks for
	exitFailed      = 2
	exitInterrupted = 130
)

type commandLine struct {
	config.Config
	ConfigFile kong.ConfigFlag `name:"config" group:"hub" placeholder:"FILE" help:"YAML or JSON file whose keys are the names of flags."`
	Server     string          `group:"hub" placeholder:"URL" help:"Ask the hub whose API is at this URL, not a local one."`
	Token      string          `group:"hub" placeholder:"TOKEN" help:"The bearer token for --server, and the tenant's for every scan command. Its variable keeps it out of the process list."`
	JSON       bool            `help:"Print results as JSON."`
	LogLevel   string          `enum:"debug,info,warn,error" default:"info" help:"Least important log lines to print: ${enum}."`

	Up   upCommand   `cmd:"" help:"Run every stage in one process, and keep the feeds current."`
	Run  runCommand  `cmd:"" help:"Run only some roles, on shared PostgreSQL and NATS servers."`
	Demo demoCommand `cmd:"" help:"Run the pipeline on a small sample, in a scratch folder."`

	Ingest   ingestCommand   `cmd:"" help:"Load files, folders or archives."`
	Sync     syncCommand     `cmd:"" help:"Make one pass over the online feeds."`
	Match    matchCommand    `cmd:"" help:"Say what affects packages."`
	Show     showCommand     `cmd:"" help:"Show one vulnerability with its evidence."`
	Tail     tailCommand     `cmd:"" help:"Print events as they happen."`
	Status   statusCommand   `cmd:"" help:"Show lag, workers and sources."`
	Doctor   doctorCommand   `cmd:"" help:"Check the servers and the hub, and name the fix for each failure."`
	Refusals refusalsCommand `cmd:"" help:"List the documents and statements that could not be used."`
	Publish  publishCommand  `cmd:"" help:"Write the corpus now."`
	Corpus   corpusCommand   `cmd:"" help:"Fetch a hub's signed corpus."`

	Scan scanCommand `cmd:"" help:"Have your SBOMs watched, as the tenant whose --token you give."`

	OSV osvCommand `cmd:"" name:"osv" help:"Export a mirror of OSV's bucket, for scanners that read a folder."`

	Tokens tokenCommand `cmd:"" name:"token" help:"Make, list and revoke the API's tokens."`

	Submit  submitCommand `cmd:"" help:"Sign an OpenVEX document, and submit it as its issuer."`
	Issuers issuerCommand `cmd:"" name:"issuer" help:"Make keys, and say whose signed documents are taken."`

	Key  keyCommand  `cmd:"" help:"Print this hub's public key, or trust another hub's."`
	Seed seedCommand `cmd:"" help:"Carry what one hub knows to another, in a signed file."`

	Digest  digestCommand  `cmd:"" help:"Print one hash over all derived state."`
	Replay  replayCommand  `cmd:"" help:"Consume the streams again, which must change nothing."`
	Rebuild rebuildCommand `cmd:"" help:"Drop all derived state and derive it again from the documents."`
	Verify  verifyCommand  `cmd:"" help:"Recompute derived state and report drift, without writing."`
	Prune   pruneCommand   `cmd:"" help:"Delete the events that nobody needs, and history beyond a horizon."`

	Backup  backupCommand  `cmd:"" help:"Write the source of truth, with its history, tokens and trusted keys, to one file."`
	Restore restoreCommand `cmd:"" help:"Load a backup, and derive everything from it."`
}

// session is what a command runs with.
type session struct {
	hub *app.Hub
	// server has a URL if the command is to work on that hub instead.
	server hubclient.Client
	json   bool
	out    *bufio.Writer
}

// emit prints a result, as JSON or through its text form.
func emit[T any](s *session, result T, asText func(*report.Page, T)) error {
	if s.json {
		_, _ = s.out.Write(append(canonical.Encode(result), '\n')) // Flush reports it
	} else {
		page := report.NewPage(s.out)
		asText(page, result)
		page.Flush()
	}
	return s.out.Flush()
}

// found is an error that a check reports when it works and its answer is bad.
type found struct{ error }

// Main runs a command and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	tuneCollector()
	// After the first signal, a second one kills.
	context.AfterFunc(ctx, stop)
	// A closed pipe must end a command through its error, so that it stops the servers it started.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	err := run(ctx, args, pipe{os.Stdout}, os.Stderr)
	switch _, checked := errors.AsType[found](err); {
	case err == nil, errors.Is(err, errOutputClosed) && !checked:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "vulnstream: interrupted; what was committed is kept")
		return exitInterrupted
	case checked:
		fmt.Fprintln(os.Stderr, "vulnstream:", oneLine(err))
		return exitFound
	}
	fmt.Fprintln(os.Stderr, "vulnstream:", oneLine(err))
	return exitFailed
}

// errOutputClosed means that whoever read the results has seen enough.
var errOutputClosed = errors.New("standard output was closed")

// pipe tells a reader that left from any other broken connection.
type pipe struct{ io.Writer }

func (p pipe) Write(b []byte) (int, error) {
	n, err := p.Writer.Write(b)
	if errors.Is(err, syscall.EPIPE) {
		err = errOutputClosed
	}
	return n, err
}

func oneLine(err error) string { return text.Escape(strings.Join(strings.Fields(err.Error()), " ")) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	var line commandLine
	parser, err := kong.New(&line,
		kong.Name("vulnstream"), kong.Description("A self-hosted vulnerability knowledge hub."),
		kong.DefaultEnvars("VULNSTREAM"), kong.Configuration(config.Load), kong.Writers(stdout, stderr),
		kong.Vars{
			"data": config.DefaultData(), "sources": strings.Join(app.Kinds(), ", "),
			"roles": strings.Join(app.Roles(), ", "), "stages": strings.Join(app.Stages(), ", "),
		},
		kong.ExplicitGroups([]kong.Group{{Key: "hub", Title: "Where the hub is:"}, {Key: "nats", Title: "Your own NATS:"}, {Key: "api", Title: "The HTTP API:"}, {Key: "feeds", Title: "Online feeds:"}, {Key: "capacity", Title: "Capacity (the hub remembers these):"}, {Key: "tuning", Title: "Tuning:"}}),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	if err := line.Check(); err != nil {
		return err
	}
	if _, ok := reflect.TypeAssert[remoteCommand](command.Selected().Target); line.Server != "" && !ok {
		return fmt.Errorf("%s works on a hub's own database, so it cannot use --server or VULNSTREAM_SERVER", command.Selected().Path())
	}
	log := hclog.New(&hclog.LoggerOptions{Output: stderr, Level: hclog.LevelFromString(line.LogLevel)})
	s := &session{hub: app.New(line.Config, log), server: hubclient.Client{URL: line.Server, Token: line.Token}, json: line.JSON, out: bufio.NewWriter(stdout)}
	defer func() { err = errors.Join(err, s.hub.Close()) }()
	return command.Run(s)
}
