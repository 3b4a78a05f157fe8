//! Plays random edits, failures and cancellations against a model of the builder and the cluster.
//!
//! Each edit of an artifact is a new file, named by its number. An image holds every file up to the
//! start of its build, and a container holds those of its image and those that were synced into it.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use proptest::prelude::*;

use super::{artifact, project};
use crate::build::Built;
use crate::dev::action::{
    Action, Deploy, DeployResult, Input, Job, JobResult, ProjectOutline, Request, SyncResult,
};
use crate::dev::decide::decide;
use crate::dev::slot::End;
use crate::dev::standing::{Standing, standing};
use crate::dev::state::{Automatic, State};
use crate::image::Reference;
use crate::testing::seeded;

const ARTIFACTS: usize = 3;
/// The last artifact is built from the first.
const BASE: usize = 0;
const DERIVED: usize = 2;

#[derive(Debug, Clone)]
enum Step {
    EditSource(usize),
    EditTest(usize),
    EditManifest,
    EditConfig,
    Press(Request),
    ImagesAreSlow,
    /// One of the running jobs ends.
    End(usize, Luck),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Luck {
    Good,
    /// A sync meets a file with no rule, a build needs hooks, or a cancel comes too late.
    Mixed,
    Bad,
}

/// A running job, with the version of its input that it read.
struct Running {
    action: Action,
    version: u32,
    is_cancelled: bool,
}

#[derive(Default, Clone)]
struct Workload {
    manifest: u32,
    image: Option<Reference>,
    files: BTreeSet<u32>,
}

struct World {
    state: State,
    project: ProjectOutline,
    running: Vec<Running>,
    sources: [u32; ARTIFACTS],
    manifest: u32,
    last_built: [Option<Reference>; ARTIFACTS],
    tested: HashSet<String>,
    rendered: u32,
    workloads: [Workload; ARTIFACTS],
}

/// The versions of an image's own sources and of its base's.
fn versions_in(image: &Reference) -> (u32, u32) {
    let (own, base) = image.tag_or_latest().split_once('-').unwrap();
    (own.parse().unwrap(), base.parse().unwrap())
}

impl World {
    fn new(features: [(bool, bool); ARTIFACTS], automatic: Automatic) -> Self {
        let mut project = project(["base", "api", "web"].map(artifact));
        project.artifacts[DERIVED].build.requires.push(BASE);
        for (artifact, (syncs, has_tests)) in project.artifacts.iter_mut().zip(features) {
            artifact.has_sync_rules = syncs;
            artifact.build.has_tests = has_tests;
        }
        let mut world = Self {
            state: State::new(project.clone(), automatic, true),
            project,
            running: Vec::new(),
            sources: [0; ARTIFACTS],
            manifest: 1,
            last_built: Default::default(),
            tested: HashSet::new(),
            rendered: 0,
            workloads: Default::default(),
        };
        world.act();
        world
    }

    fn take(&mut self, step: Step) {
        let input = match step {
            Step::EditSource(artifact) => {
                self.sources[artifact] += 1;
                let file = PathBuf::from(self.sources[artifact].to_string());
                Input::Changed(Job::Build(artifact), vec![file])
            }
            Step::EditTest(artifact) if self.project.artifacts[artifact].build.has_tests => {
                Input::Changed(Job::Test(artifact), Vec::new())
            }
            Step::EditManifest => {
                self.manifest += 1;
                Input::Changed(Job::Deploy, Vec::new())
            }
            Step::EditConfig => Input::Changed(Job::LoadConfig, Vec::new()),
            Step::Press(command) => Input::Request(command),
            Step::ImagesAreSlow => Input::ImagesAreSlow,
            Step::End(which, luck) if !self.running.is_empty() => {
                let job = self.running.remove(which % self.running.len());
                Input::Done(job.action.job(), self.result_of(job, luck))
            }
            Step::EditTest(_) | Step::End(..) => return,
        };
        self.state.update(input);
        self.act();
    }

    fn act(&mut self) {
        for action in decide(&self.state).actions {
            self.state.begin(&action);
            let mut running = self.running.iter_mut();
            let same = running.find(|job| job.action.job() == action.job());
            let version = match &action {
                Action::Cancel(_) => {
                    same.expect("only a running job is cancelled").is_cancelled = true;
                    continue;
                }
                Action::Build { artifact, .. } => self.sources[*artifact],
                _ => self.manifest,
            };
            assert!(same.is_none(), "{action:?} runs twice at once");
            self.running.push(Running {
                action,
                version,
                is_cancelled: false,
            });
        }
    }

    fn result_of(&mut self, job: Running, luck: Luck) -> JobResult {
        if job.is_cancelled && luck == Luck::Good {
            return JobResult::Ended(End::Cancelled);
        }
        match (job.action, luck) {
            (Action::Deploy(order), _) if !order.renders => self.deploy(&order),
            (_, Luck::Bad) => JobResult::Ended(End::Failed),
            (Action::Deploy(order), _) => {
                self.rendered = job.version;
                self.deploy(&order)
            }
            (Action::LoadConfig, _) => {
                assert!(self.running.is_empty(), "a job outlived its config");
                self.last_built = Default::default();
                JobResult::Loaded(self.project.clone())
            }
            (Action::Build { artifact, .. }, _) => {
                let base = match artifact {
                    DERIVED => versions_in(self.last_built[BASE].as_ref().unwrap()).0,
                    _ => 0,
                };
                let image = format!("image{artifact}:{}-{base}", job.version);
                let image = Reference::parse(&image).unwrap();
                self.last_built[artifact] = Some(image.clone());
                JobResult::Built(Built {
                    image,
                    needs_after_hooks: luck == Luck::Mixed,
                })
            }
            (Action::Sync { .. }, Luck::Mixed) => JobResult::Synced(SyncResult::NeedsRebuild),
            (
                Action::Sync {
                    is_dry_run: true, ..
                },
                _,
            ) => JobResult::Synced(SyncResult::Possible),
            (
                Action::Sync {
                    artifact, paths, ..
                },
                _,
            ) => {
                let workload = &mut self.workloads[artifact];
                assert_eq!(
                    workload.image, self.last_built[artifact],
                    "synced into an old image"
                );
                let number = |path: &PathBuf| path.to_str().unwrap().parse::<u32>().unwrap();
                workload.files.extend(paths.iter().map(number));
                JobResult::Synced(SyncResult::Copied)
            }
            (Action::Test(_, image), _) => {
                self.tested.insert(image.to_string());
                JobResult::Ended(End::Succeeded)
            }
            _ => JobResult::Ended(End::Succeeded),
        }
    }

    fn deploy(&mut self, order: &Deploy) -> JobResult {
        let mut result = DeployResult::default();
        for (index, workload) in self.workloads.iter_mut().enumerate() {
            let image = &order.images[index];
            if order.held.iter().any(|held| held.artifact == index) {
                result.has_held_objects |=
                    workload.manifest != self.rendered || workload.image != *image;
                continue;
            }
            let new = image.as_ref().expect("an object goes out with no image");
            let has_tests = self.project.artifacts[index].build.has_tests;
            assert!(
                !has_tests || self.tested.contains(&new.to_string()),
                "{new} is untested"
            );
            assert!(
                workload.manifest <= self.rendered,
                "an old manifest came back"
            );
            workload.manifest = self.rendered;
            if workload.image != *image {
                let files: BTreeSet<_> = (1..=versions_in(new).0).collect();
                assert!(
                    files.is_superset(&workload.files),
                    "{new} takes an edit away"
                );
                workload.files = files;
                workload.image.clone_from(image);
            }
        }
        JobResult::Deployed(result)
    }

    fn come_to_rest(&mut self) {
        for _ in 0..60 {
            self.take(Step::End(0, Luck::Good));
        }
        assert!(self.running.is_empty(), "the loop does not come to rest");
    }

    fn has_failed(&self, artifact: usize) -> bool {
        let own = [
            Job::Build(artifact),
            Job::Test(artifact),
            Job::Sync(artifact),
        ];
        let shared = [Job::LoadConfig, Job::Deploy, Job::AfterHooks(0)];
        let mut jobs = own.into_iter().chain(shared);
        jobs.any(|job| self.state.slot(job).has_failed())
            || (artifact == DERIVED && self.has_failed(BASE))
    }

    fn assert_live(&self, artifact: usize) {
        let workload = &self.workloads[artifact];
        let every_edit: BTreeSet<_> = (1..=self.sources[artifact]).collect();
        assert_eq!(
            workload.files, every_edit,
            "artifact {artifact} lost an edit"
        );
        assert_eq!(workload.manifest, self.manifest, "a manifest edit is lost");
        assert_eq!(workload.image, self.last_built[artifact]);
        if artifact == DERIVED {
            let base = versions_in(self.last_built[BASE].as_ref().unwrap()).0;
            assert_eq!(versions_in(workload.image.as_ref().unwrap()).1, base);
        }
    }
}

fn step() -> impl Strategy<Value = Step> {
    let luck = prop_oneof![4 => Just(Luck::Good), 2 => Just(Luck::Mixed), 1 => Just(Luck::Bad)];
    prop_oneof![
        6 => (0..ARTIFACTS).prop_map(Step::EditSource),
        1 => (0..ARTIFACTS).prop_map(Step::EditTest),
        3 => Just(Step::EditManifest),
        1 => Just(Step::EditConfig),
        1 => Just(Step::Press(Request::Go)),
        1 => Just(Step::Press(Request::Rebuild)),
        1 => Just(Step::ImagesAreSlow),
        30 => (0..8_usize, luck).prop_map(|(which, luck)| Step::End(which, luck)),
    ]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn every_edit_goes_live_beside_any_failure_of_another_artifact(
        features in any::<[(bool, bool); ARTIFACTS]>(),
        steps in prop::collection::vec(step(), 0..80),
    ) {
        let mut world = World::new(features, Automatic::ALL);
        for step in steps {
            world.take(step);
        }
        world.come_to_rest();
        for artifact in (0..ARTIFACTS).filter(|artifact| !world.has_failed(*artifact)) {
            world.assert_live(artifact);
        }
    }

    #[test]
    fn a_wait_succeeds_only_when_every_edit_is_live_and_never_hangs(
        features in any::<[(bool, bool); ARTIFACTS]>(),
        [build, sync, deploy] in any::<[bool; 3]>(),
        steps in prop::collection::vec(step(), 0..80),
    ) {
        let mut world = World::new(features, Automatic { build, sync, deploy });
        for step in steps {
            world.take(step);
            for artifact in 0..ARTIFACTS {
                match standing(&world.state, vec![artifact]) {
                    // The driver goes on waiting for objects that the last deploy held.
                    Standing::Done if world.state.deploy.held.iter().any(|it| it.artifact == artifact) => {}
                    Standing::Done => world.assert_live(artifact),
                    Standing::Busy => assert!(!world.running.is_empty(), "the wait would hang"),
                    Standing::Stuck(_) => {}
                }
            }
        }
    }

    #[test]
    fn one_press_of_enter_makes_everything_live_whatever_has_failed_or_waits(
        features in any::<[(bool, bool); ARTIFACTS]>(),
        [build, sync, deploy] in any::<[bool; 3]>(),
        steps in prop::collection::vec(step(), 0..80),
    ) {
        let mut world = World::new(features, Automatic { build, sync, deploy });
        for step in steps {
            world.take(step);
        }
        world.come_to_rest();
        world.take(Step::Press(Request::Go));
        world.come_to_rest();
        for artifact in 0..ARTIFACTS {
            world.assert_live(artifact);
        }
    }
}
