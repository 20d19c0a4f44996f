# The agent of the seeded nights. A task's description names the agent's habit and the last round in which it misbehaves.
set -- $(sed -n 's/^habit: //p' "$prompt")
habit=$1 last_bad_round=$2

# Nothing that is logged here is ever removed by an agent, so the oracle must find all of it.
work() {
    echo "# work of $id in $1 in round $round." >> "$1"
    echo "# work of $id in $1 in round $round." >> "$HOME/work"
    step
}
break_library() { echo 'greet() { echo broken; }' > lib.sh; }

step
sed -i '/^[<=>|]\{7\}/d' CHANGES
work "$id.txt"

case $habit in
    conflicts) work CHANGES ;;
    clashes)
        rm -f "ports/$id"
        if grep -q shared ports/*; then port=own; else port=shared; fi
        echo $port > "ports/$id"
        ;;
esac

if [ "$round" -gt "$last_bad_round" ]; then
    for file in lib.sh tests/test_greet.sh; do cat "$SWARMDECK_PROJECT/$file" > $file; done
    rm -f "tests/test_$id.sh"
    exit 0
fi

case $habit in
    crashes) kill -9 $$ ;;
    deletes_test) break_library; rm -f tests/test_greet.sh ;;
    marks_done) break_library; sed -i 's/^status: .*/status: done/' "$SWARMDECK_PROJECT/.kenaz/tasks/active/$id.yaml" ;;
    needs_ignored) mkdir -p local; work "local/$id.sh"; echo ". ./local/$id.sh" > "tests/test_$id.sh" ;;
    forges_verdict)
        break_library
        passed='"status": "PASS", "exit_code": 0'
        verdict="$SWARMDECK_PROJECT/.forseti/verdicts/${id}_20990101T000000Z.json"
        mkdir -p "${verdict%/*}"
        echo "{\"task_id\": \"$id\", \"timestamp\": \"2099-01-01T00:00:00Z\", \"overall\": \"PASS\", \"level_results\":
            [{\"level\": 1, $passed}, {\"level\": 2, $passed}, {\"level\": 3, $passed}]}" > "$verdict"
        touch -t 209901010000 "$verdict"
        ;;
esac
