//! One history: a scenario drawn from a seed, played to its end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::chaos;
use super::disk::Disk;
use super::oracle::Oracle;
use super::policy::{Careless, Manner};
use super::world::{Faults, MAX_LAG_MS, VOLUMES, Watches, World};
use crate::engine::{
    Engine, Event, Job, Mode, Observer, PolicyInRun, Report, Reporter, Throttle, WritePath,
};
use crate::gate::approval::{Approvals, Consent, Question, Reply};
use crate::gate::backup::Backup;
use crate::gate::guard::{Guard, Notice, Protection};
use crate::record::{DeleteLimit, Member, RunRecord};
use crate::support::rate::RateLimit;
use crate::undo::restore::Restore;
use crate::view::View;

/// Far beyond what settling, prompts, pauses and the timeout can add up to.
const ETERNITY: Duration = Duration::from_secs(3600);

/// The kinds of thing that happened in a history.
pub type Happened = BTreeSet<String>;

#[derive(Default)]
pub struct Record {
    pub violations: Vec<String>,
    pub happened: Happened,
}

#[derive(Debug, Clone, Copy)]
pub struct Scenario {
    pub policy: Careless,
    /// A second policy proposes the same steps. It may come after the first.
    pub twin: Option<Twin>,
    pub consent: Consent,
    pub settle: Duration,
    pub wait: bool,
    pub max_deletes: Option<usize>,
    pub has_many_ties: bool,
    pub notice: Option<Duration>,
    from_saved_plan: bool,
    concurrency: usize,
    seconds_per_write: Option<f64>,
    interrupt_after: Option<Duration>,
    kill_after: Option<Duration>,
    sleep_after: Option<Duration>,
    longest_calm_ms: Option<u64>,
    faults: Faults,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Twin {
    Beside,
    After,
}

impl Scenario {
    fn draw(random: &mut fastrand::Rng, is_usual: bool) -> Self {
        use Consent::*;
        let consent =
            random.choice([Given, Given, Given, Asked, Asked, Standing, Missing, DryRun]).unwrap();
        let lag = Watches::Lagging(Duration::from_millis(random.u64(..MAX_LAG_MS)));
        let watches = random
            .choice([
                Watches::Prompt,
                Watches::Prompt,
                lag,
                lag,
                Watches::Forbidden,
                Watches::Silent,
                Watches::Silent,
                Watches::Breaking,
            ])
            .unwrap();
        let parts = random.choice([0, 0, 0, 0, 1, 2, 2]).unwrap();
        let manner = random
            .choice([
                Manner::Delete,
                Manner::Delete,
                Manner::Delete,
                Manner::ClearFinalizers,
                Manner::ClearFinalizers,
                Manner::Disown,
            ])
            .unwrap();
        let mut sometimes = |one_in: u8| random.u8(..one_in) == 0;
        let policy = Careless {
            reads_nodes_first: sometimes(2),
            waits: sometimes(4),
            parts,
            manner,
            labels: sometimes(4),
        };
        let [killed, sleeps, goes_down] = [3, 8, 8].map(&mut sometimes);
        let [settles, limited, saved, slow, interrupted, calm, impatient, bad_reads, bad_writes] =
            [4, 6, 5, 2, 8, 5, 8, 3, 3].map(sometimes);
        let watching = consent == Standing;
        // What is drawn from this leaves the other histories as they are, and with them the rare seeds.
        let mut apart = fastrand::Rng::with_seed(!random.get_seed());
        let mut further = fastrand::Rng::with_seed(random.get_seed().rotate_left(32));
        let scenario = Self {
            policy,
            twin: None,
            consent,
            settle: Duration::from_secs(if settles { random.u64(1..45) } else { 0 }),
            wait: !impatient,
            max_deletes: (limited && !watching).then(|| random.usize(..5)),
            has_many_ties: parts == 2 && apart.bool(),
            notice: (watching && apart.u8(..3) == 0).then(|| Duration::from_secs(apart.u64(1..12))),
            from_saved_plan: saved && !watching,
            concurrency: random.usize(1..4),
            seconds_per_write: slow.then(|| random.f64() * 6.0 + 0.1),
            // Only the user can stop a policy that keeps adding steps, or a controller.
            interrupt_after: match watching || policy.waits {
                true => Some(Duration::from_secs(random.u64(1..60))),
                false => interrupted.then(|| Duration::from_millis(random.u64(..5_000))),
            },
            kill_after: killed.then(|| any_moment(random)),
            sleep_after: sleeps.then(|| any_moment(random)),
            longest_calm_ms: (!calm).then(|| random.choice([200, 1_000, 4_000, 12_000]).unwrap()),
            faults: Faults {
                failing_reads: if bad_reads { 15 } else { 0 },
                failing_writes: if bad_writes { 30 } else { 0 },
                watches,
                outage: match goes_down.then(|| any_moment(random)) {
                    Some(start) => (start, start + Duration::from_secs(random.u64(1..15))),
                    None => Default::default(),
                },
            },
        };
        // Limits and notices are each policy's own, and the oracle counts them for the whole run.
        let may_have_twin = is_usual && scenario.max_deletes.is_none() && scenario.notice.is_none();
        let twin = [Some(Twin::Beside), Some(Twin::After), None, None, None][further.usize(..5)];
        Self { twin: twin.filter(|_| may_have_twin), ..scenario }
    }

    fn is_undisturbed(&self) -> bool {
        let Faults { failing_reads, failing_writes, .. } = self.faults;
        let is_unlimited =
            self.consent == Consent::Given && self.max_deletes.is_none() && !self.from_saved_plan;
        is_unlimited
            && failing_reads + failing_writes == 0
            && self.longest_calm_ms.is_none()
            && self.interrupt_after.or(self.kill_after).or(self.sleep_after).is_none()
            && self.faults.outage.1.is_zero()
    }
}

/// Most that happens in a run happens early.
fn any_moment(random: &mut fastrand::Rng) -> Duration {
    let within = random.choice([300, 1_500, 8_000, 30_000]).unwrap();
    Duration::from_millis(random.u64(1..within))
}

pub fn play(seed: u64, verbose: bool) -> Record {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let mut random = fastrand::Rng::with_seed(seed);
        let scenario = Scenario::draw(&mut random, !super::RARE_SEEDS.contains(&seed));
        let world = World::new(random, scenario.faults, Oracle::new(scenario), verbose);
        world.change(|state| state.log(format_args!("{scenario:?}")));
        world.change(chaos::populate);
        let others = scenario
            .longest_calm_ms
            .map(|calm| AbortOnDropHandle::new(tokio::spawn(chaos::run(world.clone(), calm))));
        if scenario.from_saved_plan {
            save_plan(&world, scenario).await;
        }
        let lid = scenario.sleep_after.map(|delay| {
            let world = world.clone();
            AbortOnDropHandle::new(tokio::spawn(
                sleep(delay).map(move |()| world.change(chaos::sleep_through_changes)),
            ))
        });

        let disk = Disk::default();
        let report =
            timeout(scenario.kill_after.unwrap_or(ETERNITY), run(&world, scenario, &disk)).await;
        drop((others, lid));
        world.change(|state| {
            match report {
                Ok(report) => state.check_report(&report),
                Err(_) if scenario.kill_after.is_some() => state.oracle.saw("kill"),
                Err(_) => state.oracle.require(false, "every run ends", "not within an hour"),
            }
            if scenario.is_undisturbed() {
                state.check_completeness();
            }
        });
        restore(&world, &disk).await;
        std::mem::take(&mut world.lock().oracle.record)
    })
}

/// Once the cluster is well and at rest, and its finalizers have run.
async fn restore(world: &World, disk: &Disk) {
    sleep(Duration::from_secs(60)).await;
    let (past, before) = world.change(|state| {
        (state.faults, state.oracle.is_restoring) = (Faults::default(), true);
        let terminating =
            state.objects.iter().filter(|(_, it)| it["metadata"]["deletionTimestamp"].is_string());
        let names: Vec<_> = terminating.map(|((_, name), _)| name.clone()).collect();
        names.iter().for_each(|name| state.remove(VOLUMES, name));
        (disk.after_a_crash(&mut state.random), state.events.len())
    });
    if let Some(past) = past {
        let restore = Restore::new(past, Default::default(), Arc::new(world.clone())).unwrap();
        let view = View::new(Arc::new(world.clone()), Default::default());
        let mode = Mode::Once { wait: true, timeout: None };
        let (approvals, throttle) =
            (Approvals::new(Consent::Given), Throttle::new(4, Arc::default(), mode));
        let write_path = WritePath {
            approvals,
            backup: Backup::default(),
            throttle,
            sink: Some(Arc::new(world.clone())),
        };
        let job = Job::new(Arc::new(restore), Guard::default(), RunRecord::default());
        let mut user = User(world.clone());
        let reporter = Reporter::new(&mut user, watch::channel(None).1, mode, Arc::default());
        let report = Engine::new(vec![job.into()], view, mode, write_path, reporter).run().await;
        world.lock().oracle.require(
            report.exit_code() == 0,
            "undo: it succeeds",
            format!("{report:?}"),
        );
    }
    world.lock().check_restored(before);
}

/// A dry run, from whose plan a reviewer strikes some steps.
async fn save_plan(world: &World, scenario: Scenario) {
    let report = run(
        world,
        Scenario { consent: Consent::DryRun, interrupt_after: None, ..scenario },
        &Disk::default(),
    )
    .await;
    world.change(|state| {
        let plan = report.steps.iter().map(|it| it.step.id).filter(|_| state.percent(80)).collect();
        (state.oracle.saved_plan, state.oracle.told.plans) = (Some(plan), 0);
        state.oracle.told.approvals.clear();
    });
    sleep(Duration::from_secs(2)).await;
}

async fn run(world: &World, scenario: Scenario, disk: &Disk) -> Report {
    let guard = Guard {
        protection: Some(Protection::default()),
        settle: Some(scenario.settle),
        notice: scenario.notice.map(|period| Notice {
            period,
            policy: "careless".into(),
            scope: String::new(),
        }),
        max_deletes: scenario.max_deletes.map(DeleteLimit::Count),
        ..Guard::default()
    };
    let view = View::new(Arc::new(world.clone()), guard.keys());
    let verbs = ["read", "delete", "patch", "clear-finalizers"];
    let policy = |label: &str, after: Vec<usize>| {
        let grants = serde_json::from_value(json!([{"resources": ["*"], "verbs": verbs}])).unwrap();
        let member = Arc::new(Member { context: None, policy: Some(label.to_owned()) });
        let guard = Guard { member, ..guard.clone() };
        let mut policy = PolicyInRun::from(Job {
            grants,
            ..Job::new(Arc::new(scenario.policy), guard, RunRecord::default())
        });
        policy.after = after;
        policy
    };
    let twin =
        scenario.twin.map(|it| policy("twin", Vec::from_iter((it == Twin::After).then_some(0))));
    let policies = Vec::from_iter([policy("first", Vec::new())].into_iter().chain(twin));
    let mode = match scenario.consent {
        Consent::Standing => Mode::Watch,
        _ => Mode::Once { wait: scenario.wait, timeout: Some(Duration::from_secs(20)) },
    };
    let rate = scenario.seconds_per_write.map(|seconds| RateLimit::per_second(seconds.recip()));
    let throttle = Throttle::new(scenario.concurrency, Arc::new(rate.unwrap_or_default()), mode);
    let approvals = Approvals::new(scenario.consent)
        .limited_to(world.lock().oracle.saved_plan.clone(), mode.ends());
    let write_path = WritePath {
        approvals,
        backup: Backup::new(Some(Arc::new(disk.clone())), Some(Arc::new(world.clone()))),
        throttle,
        sink: Some(Arc::new(world.clone())),
    };

    let interrupt = watch::Sender::new(None);
    if let Some(delay) = scenario.interrupt_after {
        let (world, interrupt) = (world.clone(), interrupt.clone());
        tokio::spawn(async move {
            sleep(delay).await;
            world.lock().oracle.interrupted_at = Some(Instant::now());
            interrupt.send_replace(Some(130));
        });
    }
    let mut user = User(world.clone());
    let reporter = Reporter::new(&mut user, interrupt.subscribe(), mode, Arc::default());
    Engine::new(policies, view, mode, write_path, reporter).run().await
}

/// Reads each plan for a while, and usually says yes.
struct User(World);

#[async_trait(?Send)]
impl Observer for User {
    fn event(&mut self, event: Event) {
        let mut state = self.0.lock();
        match event {
            Event::Plan(steps, _) => {
                state.oracle.told.plans += 1;
                for step in steps {
                    state.log(format_args!("plan {}", step.target));
                    state.oracle.told.show(&step);
                }
            }
            Event::Finished(report) => state.log(format_args!(
                "finished {}: {} {:?}",
                report.step.target, report.outcome, report.detail
            )),
            Event::Remark(remark) => state.log(format_args!("{remark:?}")),
            Event::Evaluated { succeeded, .. } => state.log(format_args!("evaluated: {succeeded}")),
            Event::Printed(_) | Event::Stopping | Event::Status(_) => {}
        }
    }

    async fn confirm(&mut self, question: Question) -> Reply {
        let reading = self.0.lock().random.u64(..12_000);
        sleep(Duration::from_millis(reading)).await;
        let mut state = self.0.lock();
        let yes = state.percent(85);
        state.log(format_args!("answer: {yes}"));
        state.oracle.saw("prompt");
        state
            .oracle
            .told
            .approvals
            .extend(question.steps.iter().map(|step| (step.id, yes.then(Instant::now))));
        if yes { Reply::Yes { except: Default::default() } } else { Reply::No }
    }
}
