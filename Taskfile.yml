version: "3"

silent: true

vars:
  OPS: '{{joinPath .ROOT_DIR "ops" | shellQuote}}'

tasks:
  default:
    cmd: '{{shellQuote .TASK_EXE}} --list'

  demo:
    desc: Run the whole pipeline on a small bundled sample
    cmd: "{{.OPS}}/run demo"

  run:
    desc: Run any command, as in "task run -- status"
    dir: "{{.USER_WORKING_DIR}}"
    cmd: "{{.OPS}}/run {{.CLI_ARGS}}"

  test:
    desc: Run the tests; those on real data need VULNSTREAM_CORPUS
    dir: "{{.USER_WORKING_DIR}}"
    cmd: "{{.OPS}}/test {{.CLI_ARGS}}"

  faults:
    desc: Disturb a hub of real processes, as in "task faults FAULTS=200 SEED=7"
    vars:
      FAULTS: "{{.FAULTS | default 200}}"
      SEED: "{{.SEED | default now.Unix}}"
    cmd: >-
      {{.OPS}}/test ./e2e/faults -v -count=1 -timeout=0 -run TestFaultsLeaveNoTrace
      -args -faults={{shellQuote (toString .FAULTS)}} -seed={{shellQuote (toString .SEED)}} -only={{shellQuote (default "" .ONLY)}}
      -prune={{shellQuote (toString (default "true" .PRUNE))}}

  faults:mutants:
    desc: Show that the fault suite fails when a guard is taken out
    cmd: "{{.OPS}}/test ./e2e/faults -v -count=1 -run TestTheSuiteCatchesMutants -args -mutants"

  lint:
    desc: Run go vet and golangci-lint
    cmd: "{{.OPS}}/lint"

  bench:
    desc: Measure the hub against its floor, as in "task bench FACTS=11000000 ONLY=Workload/load"; needs VULNSTREAM_CORPUS
    dir: "{{.USER_WORKING_DIR}}"
    preconditions:
      - sh: test -n "$VULNSTREAM_CORPUS"
        msg: Set VULNSTREAM_CORPUS to a folder of real advisories.
    cmd: >-
      {{.OPS}}/test {{.OPS}}/../e2e/bench -v -timeout=0 -run '^$' -bench {{shellQuote (default "." .ONLY)}} -benchtime 1x {{.CLI_ARGS}}
      -args -facts={{shellQuote (toString (default "1000000" .FACTS))}} -seed={{shellQuote (toString (default "1" .SEED))}}

  build:
    desc: Build .build/vulnstream
    cmd: bash -c 'source ops/common.sh && build'
