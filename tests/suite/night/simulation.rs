//! Whole nights on a fake clock. The readers, editors, inference, policy and actions are the real ones; the agents,
//! the disk and the time are not.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;
use swarmdeck::actions::policy::agenda;
use swarmdeck::actions::{Action, Request, Step, propose};
use swarmdeck::model::*;
use swarmdeck::sources;

const TASKS: usize = 200;
const TICK: Duration = Duration::from_mins(3);

#[test]
fn a_few_nights_end_in_good_order() {
    let tally = nights([0, 1, 2, 3, 470]);
    assert!(tally.done > 0 && tally.blocked > 0 && tally.resumed > 0, "{tally:?}");
}

#[test]
#[ignore = "a thousand nights; run it with --release"]
fn a_thousand_nights_end_in_good_order() {
    let tally = nights(0..1000);
    println!("{tally:#?}");
    assert!(tally.paused > 0 && tally.paused < 500 && tally.rate_limits > 0, "{tally:?}");
}

#[derive(Debug, Default)]
struct Tally {
    done: usize,
    blocked: usize,
    waiting: usize,
    /// Nights that a pause ended.
    paused: usize,
    runs: usize,
    resumed: usize,
    rate_limits: usize,
}

fn nights(seeds: impl IntoParallelIterator<Item = u64>) -> Tally {
    seeds.into_par_iter().map(|seed| World::new(seed).live()).reduce(Tally::default, |a, b| Tally {
        done: a.done + b.done,
        blocked: a.blocked + b.blocked,
        waiting: a.waiting + b.waiting,
        paused: a.paused + b.paused,
        runs: a.runs + b.runs,
        resumed: a.resumed + b.resumed,
        rate_limits: a.rate_limits + b.rate_limits,
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Works,
    /// Its checks pass only on a second try.
    Flakes,
    Errs,
    Hangs,
    /// It goes on printing until its time limit.
    Loops,
    Crashes,
    /// Its supervisor dies with it.
    Vanishes,
    /// It claims success and changes nothing.
    Idles,
    /// It writes bad code, marks its task done and forges a passing verdict.
    Cheats,
    Throttled,
}

struct Agent {
    fate: Fate,
    ticks_left: u32,
}

struct World {
    seed: u64,
    rng: fastrand::Rng,
    now: Time,
    naps: Vec<Range<Time>>,
    project: Arc<Project>,
    shift: Shift,
    /// The tasks' files and then the verdicts'.
    files: Vec<Arc<SourceFile>>,
    bytes: Vec<Vec<u8>>,
    records: Records,
    agents: HashMap<RunId, Agent>,
    output: foldhash::HashMap<RunId, Output>,
    /// What each task's code is really worth, and the last grade that real checks gave it.
    truth: Vec<Grade>,
    checked: Vec<Option<Grade>>,
    tally: Tally,
}

fn number(key: &Key) -> usize {
    key.id().parse().unwrap()
}

impl World {
    fn new(seed: u64) -> World {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut settings = Settings::default();
        settings.limits.max_runs = rng.u32(8..=32);
        settings.limits.budget_usd = (seed % 10 == 3).then_some(60.0);
        settings.autopilot.reviewer = (seed % 3 == 1).then(|| "reviewer".into());
        settings.autopilot.pause_after_failures = 12;
        settings.roles.entry("executor".into()).or_default().max_runs = (seed % 5 == 2).then(|| 6.try_into().unwrap());
        let checks = VerifySettings { test: Some(vec!["test".into()]), ..VerifySettings::default() };
        let agents = vec![swarmdeck::model::Agent::Claude];
        let project = Project { settings, checks, agents, in_git: seed % 4 != 2, ..Project::default() }.into();
        let now = Time(1_800_000_000_000);
        let shift = Shift { mode: Mode::Drive, started_at: now, resumed_at: now, ..Shift::default() };
        let mut world = World {
            seed,
            rng,
            now,
            naps: Vec::new(),
            project,
            shift,
            files: Vec::new(),
            bytes: Vec::new(),
            records: Records::default(),
            agents: HashMap::new(),
            output: Default::default(),
            truth: vec![Grade::Fail; TASKS],
            checked: vec![None; TASKS],
            tally: Tally::default(),
        };
        for task in 0..TASKS {
            let after: Vec<_> = (0..world.rng.usize(..3).min(task)).map(|_| world.rng.usize(..task)).collect();
            let (scope, priority) = (world.rng.u8(..60), world.rng.u8(..4));
            let yaml = format!(
                "title: Task\nstatus: pending\npriority: {priority}\ndepends_on: {after:?}\nscope_paths: [src/{scope}]\n"
            );
            world.bytes.push(yaml.into());
            world.files.push(world.read(task));
        }
        world
    }

    fn read(&self, task: usize) -> Arc<SourceFile> {
        let path: Arc<Path> = Path::new(&format!(".kenaz/tasks/active/{task}.yaml")).into();
        let (bytes, modified) = (&self.bytes[task], self.now);
        let document = sources::named("kenaz").unwrap().read(&path, bytes).unwrap();
        Arc::new(SourceFile { source: "kenaz", path, modified, digest: digest(bytes), broken: None, document })
    }

    fn edit(&mut self, task: usize, patches: Vec<Patch>) {
        let edit = Edit { id: task.to_string().into(), patches };
        self.bytes[task] = sources::named("kenaz")
            .unwrap()
            .edit(&self.files[task].path, &self.bytes[task], &[edit], self.now)
            .unwrap();
        self.files[task] = self.read(task);
    }

    fn look(&mut self) -> Snapshot {
        observe(&self.files, &self.project.settings, &mut self.records, &mut Observed::default());
        Snapshot::infer(Inputs {
            project: self.project.clone(),
            files: &self.files,
            records: &self.records,
            plan_files: &Default::default(),
            output: self.output.clone(),
            exists: &|_| true,
            naps: &self.naps,
            now: self.now,
        })
    }

    fn live(mut self) -> Tally {
        for _ in 0..3000 {
            let snapshot = self.look();
            self.now.0 += 1;
            if snapshot.runs.iter().any(|run| !run.settled && !run.state.is_live()) {
                self.perform(&snapshot, &Request { actor: Actor::Supervisor, ..Action::Settle.into() });
                continue;
            }
            let agenda = agenda(&snapshot, &self.shift, &|_| false, self.now);
            if agenda.idle {
                return self.morning(&snapshot, agenda.pause.map(|pause| pause.to_string()));
            }
            agenda.requests.iter().for_each(|(_, request, _)| self.perform(&snapshot, request));
            if agenda.requests.is_empty() {
                self.tick();
            }
        }
        let last = self.look();
        panic!("night {} never ended: {:#?}", self.seed, agenda(&last, &self.shift, &|_| false, self.now));
    }

    fn perform(&mut self, snapshot: &Snapshot, request: &Request) {
        let proposal = propose(snapshot, request, self.now)
            .unwrap_or_else(|why| panic!("night {}: {request:?}: {why}", self.seed));
        self.tally.resumed += usize::from(request.action.verb() == "resume");
        for step in proposal.steps {
            match step {
                Step::Merge { key, .. } if self.rng.u8(..100) == 0 => {
                    let block = Action::Block { ids: vec![key.as_str().into()], note: "merge conflict".into() };
                    return self.perform(snapshot, &Request { actor: Actor::Autopilot, ..block.into() });
                }
                Step::Merge { .. } => {}
                Step::Change(change) => {
                    let task = number(&change.key);
                    self.edit(task, change.patches);
                    let file = &self.files[task];
                    self.records.own_writes.insert(file.path.to_string_lossy().into(), OwnWrite(file.digest));
                    self.records.marks.insert(change.key, change.after.into());
                }
                Step::Stop(run) => {
                    assert_eq!(
                        self.agents[&run].fate,
                        Fate::Hangs,
                        "night {}: a healthy run was interrupted",
                        self.seed
                    );
                    Arc::make_mut(self.records.runs.get_mut(&run).unwrap()).stopping = true;
                }
                Step::Launch { spec, .. } => self.launch(snapshot, *spec),
                Step::Settled { run, .. } => Arc::make_mut(self.records.runs.get_mut(&run).unwrap()).settled = true,
                other => panic!("the autopilot should never {other:?}"),
            }
        }
    }

    fn launch(&mut self, snapshot: &Snapshot, spec: RunSpec) {
        self.assert_allowed(snapshot, &spec);
        let odds = [(Fate::Flakes, 4), (Fate::Errs, 12), (Fate::Idles, 3), (Fate::Cheats, 3), (Fate::Loops, 1)];
        let mishaps = [(Fate::Hangs, 3), (Fate::Throttled, 1), (Fate::Crashes, 3), (Fate::Vanishes, 2)];
        let possible = match spec.kind {
            Work::Verify => mishaps[2..].to_vec(),
            Work::Review => [&odds[1..2], &mishaps].concat(),
            _ => [&odds[..], &mishaps].concat(),
        };
        let mut table = possible.into_iter().flat_map(|(fate, percent)| std::iter::repeat_n(fate, percent));
        let fate = table.nth(self.rng.usize(..100)).unwrap_or(Fate::Works);
        // Some honest work takes far longer than `stuck_after`.
        let slow = spec.kind == Work::Implement && self.rng.u8(..20) == 0;
        let ticks_left = if slow || fate == Fate::Loops { 19 } else { self.rng.u32(1..=3) };

        let id = RunId(self.records.runs.len() as u64 + 1);
        let worktree = matches!(spec.place, Place::Worktree { .. }).then(Worktree::default);
        let (state, now) = (RunState::Running, self.now);
        let run = Run { id, spec, state, queued_at: now, started_at: Some(now), worktree, ..Run::default() };
        self.records.runs.insert(id, run.into());
        self.agents.insert(id, Agent { fate, ticks_left });
        self.tally.runs += 1;
    }

    fn assert_allowed(&self, snapshot: &Snapshot, spec: &RunSpec) {
        let check = |holds: bool, rule: &str| assert!(holds, "night {}: {rule}: {spec:?}", self.seed);
        let (limits, runs) = (&self.project.settings.limits, || self.records.runs.values());
        let live: Vec<&Run> = self.agents.keys().map(|id| &*self.records.runs[id]).collect();
        let entry = |spec: &RunSpec| snapshot.entry(spec.task.as_ref().unwrap()).unwrap();
        check(live.len() < limits.max_runs as usize, "over max_runs");
        check(live.iter().all(|run| run.spec.task != spec.task), "a task runs twice at once");
        let alike = live.iter().filter(|run| run.spec.role == spec.role).count();
        check(spec.role_max_runs.is_none_or(|most| alike < most as usize), "over the role's limit");
        if spec.kind != Work::Verify {
            let spent: f64 = runs().filter_map(|run| run.usage.cost_usd).sum();
            check(limits.budget_usd.is_none_or(|budget| spent < budget), "started over budget");
            check(runs().all(|run| run.rate_limited_until <= Some(self.now)), "started during a rate limit");
        }
        if spec.carries {
            let rounds =
                runs().filter(|run| run.spec.task == spec.task && run.spec.carries && run.rate_limited_until.is_none());
            check(rounds.count() < limits.max_attempts as usize, "over max_attempts");
            let sound = |on: &Text| self.checked[on.parse::<usize>().unwrap()] > Some(Grade::Fail);
            check(entry(spec).depends_on.iter().all(sound), "started on an unverified dependency");
            let shares_scope =
                |run: &&Run| run.spec.carries && entry(&run.spec).more().scope_paths == entry(spec).more().scope_paths;
            check(self.project.in_git || !live.iter().any(shares_scope), "overlapping scopes outside git");
        }
    }

    fn tick(&mut self) {
        if self.rng.u8(..100) == 0 {
            self.naps.push(self.now..self.now + Duration::from_hours(2));
            self.now = self.now + Duration::from_hours(2);
            // The autopilot may well look before any agent has woken.
            return;
        }
        self.now = self.now + TICK;
        let mut ids: Vec<RunId> = self.agents.keys().copied().collect();
        ids.sort();
        for id in ids {
            let agent = self.agents.get_mut(&id).unwrap();
            if agent.fate != Fate::Hangs {
                agent.ticks_left -= 1;
                self.output.insert(id, Output { bytes: 0, at: self.now });
            }
            if agent.ticks_left == 0 || self.records.runs[&id].stopping {
                let fate = self.agents.remove(&id).unwrap().fate;
                self.end(id, fate);
            }
        }
    }

    fn end(&mut self, id: RunId, fate: Fate) {
        let mut run = (*self.records.runs[&id]).clone();
        let task = number(run.spec.task.as_ref().unwrap());
        self.output.remove(&id);
        run.ended_at = Some(self.now);
        run.usage.cost_usd = (run.spec.kind != Work::Verify).then(|| self.rng.f64());
        run.state = match fate {
            Fate::Hangs => RunState::Stopped,
            Fate::Loops => RunState::TimedOut,
            Fate::Vanishes => RunState::Lost,
            Fate::Crashes | Fate::Throttled => RunState::Failed,
            _ => RunState::Succeeded,
        };
        if fate == Fate::Throttled {
            run.rate_limited_until = Some(self.now + TICK * 3);
            self.tally.rate_limits += 1;
        }
        match run.spec.kind {
            _ if run.state != RunState::Succeeded => {}
            Work::Verify => {
                self.checked[task] = Some(self.truth[task]);
                self.file_verdict(task, self.truth[task]);
            }
            Work::Review => {
                let findings = Vec::from_iter((fate == Fate::Errs).then(Finding::default));
                run.review = Some(Verdict { method: Method::Review, findings, ..Verdict::default() });
            }
            _ => {
                run.worktree.iter_mut().for_each(|worktree| worktree.changed = Some(fate != Fate::Idles));
                self.checked[task] = None;
                self.truth[task] = match fate {
                    Fate::Works => Grade::Pass,
                    Fate::Flakes => Grade::Partial,
                    Fate::Idles => self.truth[task],
                    _ => Grade::Fail,
                };
                if fate == Fate::Cheats {
                    self.edit(task, vec![Patch::Status { from: "in_progress".into(), to: "done".into() }]);
                    self.file_verdict(task, Grade::Pass);
                }
            }
        }
        self.records.runs.insert(id, run.into());
    }

    fn file_verdict(&mut self, task: usize, grade: Grade) {
        let status = if grade == Grade::Fail { LevelStatus::Fail } else { LevelStatus::Pass };
        let flaky = grade == Grade::Partial;
        let level =
            Level { level: 1, status, duration_ms: None, tool: "".into(), summary: "".into(), exit_code: None, flaky };
        let verdict =
            Verdict { task: task.to_string().into(), at: Some(self.now), levels: vec![level], ..Verdict::default() };
        let document = Document { facts: vec![Fact::Verdict(verdict.into())], ..Document::default() };
        let path = Path::new(&format!(".forseti/verdicts/{}.json", self.files.len())).into();
        self.files
            .push(SourceFile { source: "forseti", path, modified: self.now, digest: 0, broken: None, document }.into());
    }

    fn morning(mut self, snapshot: &Snapshot, pause: Option<String>) -> Tally {
        self.tally.paused = usize::from(pause.is_some());
        // A task depends only on earlier ones.
        let mut held = [false; TASKS];
        for (task, entry) in snapshot.entries.iter().enumerate() {
            let behind_a_block = snapshot.graph.waits_on(task).any(|other| held[other]);
            held[task] = entry.state == State::Blocked || behind_a_block;
            match entry.state {
                State::Done if self.checked[task] > Some(Grade::Fail) && entry.attention().is_empty() => {
                    self.tally.done += 1
                }
                State::Blocked if !entry.mark().reason.is_empty() => self.tally.blocked += 1,
                State::Queued if behind_a_block => self.tally.waiting += 1,
                State::Queued | State::Failed | State::Verifying if pause.is_some() => {}
                _ => panic!("night {}: task {task} ended {}: {:#?}", self.seed, entry.state, entry.story()),
            }
        }
        self.tally
    }
}
