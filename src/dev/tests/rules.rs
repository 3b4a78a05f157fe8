//! One table for each rule of the loop. A row is an input and all that `decide` then says.

use super::{artifact, project};
use crate::build::Built;
use crate::dev::action::{
    Action, ArtifactOutline, Deploy, DeployResult, Input, Job, JobResult, Request, SyncResult,
};
use crate::dev::decide::decide;
use crate::dev::holds::task_of;
use crate::dev::slot::End;
use crate::dev::standing::{Standing, standing};
use crate::dev::state::{Automatic, State};
use crate::image::Reference;
use crate::manifest::ObjectId;

const WEB: usize = 0;
const API: usize = 1;
const BASE: usize = 2;

struct Loop(State);

impl Loop {
    /// `dev` at its start. `expected` is what it does first.
    fn starting(artifacts: &[ArtifactOutline], is_watching: bool, expected: &str) -> Self {
        let mut this = Self(State::new(project(artifacts), Automatic::ALL, is_watching));
        assert_eq!(this.step(), expected);
        this
    }

    /// `dev` with version 1 of each image deployed.
    fn at_rest(artifacts: &[ArtifactOutline]) -> Self {
        let mut this = Self(State::new(project(artifacts), Automatic::ALL, true));
        loop {
            this.step();
            let Some(job) = this.0.jobs().find(|job| this.0.slot(*job).is_running()) else {
                return this;
            };
            this.0.update(match job {
                Job::Build(artifact) => built(artifact, 1),
                Job::Deploy => deployed(),
                other => ended(other, End::Succeeded),
            });
        }
    }

    #[track_caller]
    fn play<const N: usize>(&mut self, rows: [(Input, &str); N]) {
        for (row, (input, expected)) in rows.into_iter().enumerate() {
            self.0.update(input.clone());
            assert_eq!(self.step(), expected, "row {}: {input:?}", row + 1);
        }
    }

    fn step(&mut self) -> String {
        let decision = decide(&self.0);
        let mut said = Vec::new();
        for action in &decision.actions {
            said.push(self.describe(action));
            self.0.begin(action);
        }
        for (job, hold) in decision.holds {
            let task = task_of(job, &self.0);
            said.push(format!("{task:?} waits: {hold:?}").replace('"', ""));
        }
        said.join("; ")
    }

    fn describe(&self, action: &Action) -> String {
        let name = |artifact: &usize| &self.0.artifacts[*artifact].outline.name;
        match action {
            Action::LoadConfig => "load config".into(),
            Action::Build {
                artifact,
                is_forced,
            } => {
                let verb = if *is_forced { "rebuild" } else { "build" };
                format!("{verb} {}", name(artifact))
            }
            Action::RunAfterHooks(_) => "run hooks".into(),
            Action::Test(artifact, image) => {
                format!("test {}:{}", name(artifact), image.tag_or_latest())
            }
            Action::Sync {
                artifact,
                paths,
                is_dry_run,
            } => {
                let verb = if *is_dry_run { "match" } else { "sync" };
                format!("{verb} {} {paths:?}", name(artifact)).replace('"', "")
            }
            Action::Deploy(deploy) => self.describe_deploy(deploy),
            Action::Cancel(job) => format!("cancel {:?}", task_of(*job, &self.0)).replace('"', ""),
        }
    }

    fn describe_deploy(&self, deploy: &Deploy) -> String {
        let mut text = String::from(if deploy.renders { "deploy" } else { "resume" });
        for (index, image) in deploy.images.iter().enumerate() {
            let name = &self.0.artifacts[index].outline.name;
            let tag = image.as_ref().map_or("none", Reference::tag_or_latest);
            let hold = match deploy.held.iter().find(|held| held.artifact == index) {
                Some(held) if held.is_building => "(building)",
                Some(_) => "(stuck)",
                None => "",
            };
            text += &format!(" {name}:{tag}{hold}");
        }
        text + if deploy.is_outdated {
            ", no pruning"
        } else {
            ""
        }
    }
}

fn web_and_api() -> [ArtifactOutline; 2] {
    [artifact("web"), artifact("api")]
}

fn with_sync(mut artifact: ArtifactOutline) -> ArtifactOutline {
    artifact.has_sync_rules = true;
    artifact
}

fn with_tests(mut artifact: ArtifactOutline) -> ArtifactOutline {
    artifact.build.has_tests = true;
    artifact
}

fn workload() -> ObjectId {
    ObjectId::new("apps", "Deployment", "shop", "web")
}

fn save(artifact: usize, file: &str) -> Input {
    Input::Changed(Job::Build(artifact), vec![file.into()])
}

fn edit(artifact: usize) -> Input {
    save(artifact, "main.go")
}

fn edit_manifest() -> Input {
    Input::Changed(Job::Deploy, Vec::new())
}

fn edit_config() -> Input {
    Input::Changed(Job::LoadConfig, Vec::new())
}

fn enter() -> Input {
    Input::Request(Request::Go)
}

fn ended(job: Job, end: End) -> Input {
    Input::Done(job, JobResult::Ended(end))
}

fn failed(job: Job) -> Input {
    ended(job, End::Failed)
}

fn image(artifact: usize, version: u32, needs_after_hooks: bool) -> Input {
    let built = Built {
        image: Reference::parse(&format!("image{artifact}:{version}")).unwrap(),
        needs_after_hooks,
    };
    Input::Done(Job::Build(artifact), JobResult::Built(built))
}

fn built(artifact: usize, version: u32) -> Input {
    image(artifact, version, false)
}

fn synced(artifact: usize, result: SyncResult) -> Input {
    Input::Done(Job::Sync(artifact), JobResult::Synced(result))
}

fn deployed_with(change: fn(&mut DeployResult)) -> Input {
    let mut result = DeployResult::default();
    change(&mut result);
    Input::Done(Job::Deploy, JobResult::Deployed(result))
}

fn deployed() -> Input {
    deployed_with(|_| {})
}

fn deployed_in_part() -> Input {
    deployed_with(|result| result.has_held_objects = true)
}

fn rolling_out() -> Input {
    deployed_with(|result| result.rollouts.push(workload()))
}

#[test]
fn only_what_the_state_holds_as_due_is_started() {
    Loop::at_rest(&web_and_api()).play([
        (Input::ImagesAreSlow, ""),
        (edit(WEB), "build web"),
        (built(WEB, 1), ""),
        (edit_manifest(), "deploy web:1 api:1"),
        (deployed(), ""),
    ]);
}

#[test]
fn a_failure_touches_only_its_artifact_and_those_that_require_it() {
    let [mut web, api] = web_and_api();
    web.build.requires.push(BASE);
    let waits = "Build(web) waits: Requires(base)";
    Loop::at_rest(&[web, api, artifact("base")]).play([
        (edit(BASE), "build base"),
        (edit(API), "build api"),
        (failed(Job::Build(BASE)), ""),
        (built(API, 2), "deploy web:1 api:2 base:1"),
        (deployed(), ""),
        (edit(WEB), waits),
        (edit(BASE), &format!("build base; {waits}")),
        (
            built(BASE, 2),
            "build web; deploy web:1(building) api:2 base:2",
        ),
    ]);
}

#[test]
fn an_edit_cancels_only_the_build_that_it_outdates() {
    Loop::at_rest(&web_and_api()).play([
        (edit(WEB), "build web"),
        (edit(API), "build api"),
        (edit(WEB), "cancel Build(web)"),
        (edit(WEB), ""),
        (ended(Job::Build(WEB), End::Cancelled), "build web"),
    ]);
}

#[test]
fn a_build_that_is_cancelled_again_and_again_backs_off_until_one_ends() {
    let mut dev = Loop::at_rest(&[artifact("web")]);
    let backoff = |dev: &Loop| dev.0.slot(Job::Build(WEB)).backoff().as_millis();
    dev.play([(edit(WEB), "build web")]);
    for expected in [0, 100, 200, 300, 400, 500, 500] {
        dev.play([
            (edit(WEB), "cancel Build(web)"),
            (ended(Job::Build(WEB), End::Cancelled), "build web"),
        ]);
        assert_eq!(backoff(&dev), expected);
    }
    dev.play([(built(WEB, 1), "")]);
    assert_eq!(backoff(&dev), 0);
}

#[test]
fn an_image_goes_out_after_its_own_tests_and_no_others() {
    Loop::at_rest(&web_and_api().map(with_tests)).play([
        (edit(WEB), "build web"),
        (edit(API), "build api"),
        (built(WEB, 2), "test web:2"),
        (built(API, 2), "test api:2"),
        (failed(Job::Test(WEB)), ""),
        (ended(Job::Test(API), End::Succeeded), "deploy web:1 api:2"),
    ]);
}

#[test]
fn failed_work_runs_again_on_its_own_change_or_on_request() {
    Loop::at_rest(&web_and_api()).play([
        (edit(WEB), "build web"),
        (failed(Job::Build(WEB)), ""),
        (edit(API), "build api"),
        (built(API, 1), ""),
        (edit(WEB), "build web"),
        (failed(Job::Build(WEB)), ""),
        (enter(), "build web; deploy web:1(building) api:1"),
    ]);
}

#[test]
fn one_deploy_runs_at_a_time_and_requests_merge() {
    Loop::at_rest(&web_and_api()).play([
        (edit_manifest(), "deploy web:1 api:1"),
        (edit_manifest(), ""),
        (edit(WEB), "build web"),
        (built(WEB, 2), ""),
        (edit_manifest(), ""),
        (deployed(), "deploy web:2 api:1"),
        (deployed(), ""),
    ]);
}

#[test]
fn the_first_deploy_waits_briefly_for_images_and_later_ones_use_the_last_good_image() {
    let first = "build web; build api; Deploy waits: Image(web)";
    Loop::starting(&web_and_api(), true, first).play([
        (built(WEB, 1), "Deploy waits: Image(api)"),
        (Input::ImagesAreSlow, "deploy web:1 api:none(building)"),
        (deployed_in_part(), ""),
        (failed(Job::Build(API)), "resume web:1 api:none(stuck)"),
        (deployed_in_part(), ""),
        (edit(WEB), "build web"),
        (failed(Job::Build(WEB)), ""),
        (edit_manifest(), "deploy web:1 api:none(stuck)"),
    ]);
}

#[test]
fn objects_are_held_while_their_image_is_built_and_no_longer() {
    Loop::at_rest(&web_and_api()).play([
        (edit(WEB), "build web"),
        (edit_manifest(), "deploy web:1(building) api:1"),
        (deployed_in_part(), ""),
        (built(WEB, 2), "deploy web:2 api:1"),
        (deployed(), ""),
        (edit(WEB), "build web"),
        (edit_manifest(), "deploy web:2(building) api:1"),
        (deployed_in_part(), ""),
        (failed(Job::Build(WEB)), "resume web:2 api:1"),
    ]);
}

#[test]
fn a_rollout_holds_up_no_write_and_a_newer_one_replaces_it() {
    let mut dev = Loop::at_rest(&web_and_api());
    dev.play([
        (edit_manifest(), "deploy web:1 api:1"),
        (rolling_out(), ""),
        (edit_manifest(), "deploy web:1 api:1"),
        (Input::Rollout(workload(), End::Failed), ""),
        (rolling_out(), ""),
    ]);
    assert!(dev.0.rolling_out.contains(&workload()));
    assert!(dev.0.failed_rollouts.is_empty());
}

#[test]
fn what_follows_a_rollout_goes_out_when_it_ends() {
    let awaiting = deployed_with(|result| {
        result.rollouts.push(workload());
        result.awaits_rollouts = true;
    });
    Loop::at_rest(&[]).play([
        (edit_manifest(), "deploy"),
        (awaiting, ""),
        (Input::Rollout(workload(), End::Succeeded), "resume"),
        (deployed(), ""),
    ]);
}

#[test]
fn no_edit_cancels_a_write_and_an_old_result_clears_no_newer_change() {
    Loop::at_rest(&web_and_api()).play([
        (edit_manifest(), "deploy web:1 api:1"),
        (edit_manifest(), ""),
        (failed(Job::Deploy), "deploy web:1 api:1"),
        (deployed(), ""),
        (edit(WEB), "build web"),
        (edit(WEB), "cancel Build(web)"),
        (built(WEB, 2), "build web; deploy web:2 api:1"),
    ]);
}

#[test]
fn a_broken_manifest_lets_held_objects_out_but_prunes_nothing() {
    Loop::at_rest(&[artifact("web")]).play([
        (edit(WEB), "build web"),
        (edit_manifest(), "deploy web:1(building)"),
        (deployed_in_part(), ""),
        (edit_manifest(), "deploy web:1(building)"),
        (failed(Job::Deploy), "resume web:1(building), no pruning"),
        (deployed_in_part(), ""),
        (built(WEB, 1), "resume web:1, no pruning"),
        (deployed(), ""),
    ]);
}

#[test]
fn files_are_synced_only_into_the_newest_image_once_it_is_deployed() {
    Loop::at_rest(&[with_sync(artifact("web"))]).play([
        (save(WEB, "a.html"), "sync web [a.html]"),
        (save(WEB, "b.html"), ""),
        (synced(WEB, SyncResult::Copied), "sync web [b.html]"),
        (synced(WEB, SyncResult::Copied), ""),
        (edit(WEB), "sync web [main.go]"),
        (synced(WEB, SyncResult::NeedsRebuild), "build web"),
        (built(WEB, 2), "deploy web:2"),
        (save(WEB, "a.html"), "build web"),
        (deployed(), ""),
        (built(WEB, 3), "deploy web:3"),
        (deployed(), ""),
        (save(WEB, "a.html"), "sync web [a.html]"),
    ]);
}

#[test]
fn the_files_of_a_failed_sync_go_with_the_next() {
    Loop::at_rest(&[with_sync(artifact("web"))]).play([
        (save(WEB, "a.html"), "sync web [a.html]"),
        (failed(Job::Sync(WEB)), ""),
        (save(WEB, "b.html"), "sync web [a.html, b.html]"),
    ]);
}

#[test]
fn edits_and_syncs_are_followed_before_the_first_deploy_is_whole() {
    let artifacts = web_and_api().map(with_sync);
    Loop::starting(
        &artifacts,
        true,
        "build web; build api; Deploy waits: Image(web)",
    )
    .play([
        (
            Input::ImagesAreSlow,
            "deploy web:none(building) api:none(building)",
        ),
        (deployed_in_part(), ""),
        (built(WEB, 1), "deploy web:1 api:none(building)"),
        (deployed_in_part(), ""),
        (save(WEB, "a.html"), "sync web [a.html]"),
        (edit_manifest(), "deploy web:1 api:none(building)"),
    ]);
}

#[test]
fn run_stops_at_the_first_failure() {
    let first = "build web; build api; Deploy waits: Image(web)";
    let mut run = Loop::starting(&web_and_api(), false, first);
    run.play([
        (failed(Job::Build(WEB)), "cancel Build(api)"),
        (built(API, 1), ""),
    ]);
    assert!(run.0.is_over());
}

#[test]
fn run_ends_when_nothing_is_due_or_rolling_out() {
    let mut run = Loop::starting(
        &[artifact("web")],
        false,
        "build web; Deploy waits: Image(web)",
    );
    run.play([(built(WEB, 1), "deploy web:1"), (rolling_out(), "")]);
    assert!(!run.0.is_over());
    run.play([(Input::Rollout(workload(), End::Succeeded), "")]);
    assert!(run.0.is_over());
}

#[test]
fn a_new_config_is_loaded_after_the_old_jobs_end_and_keeps_the_last_good_images() {
    let loaded = JobResult::Loaded(project([artifact("web")]));
    Loop::at_rest(&web_and_api()).play([
        (edit(API), "build api"),
        (edit_config(), "cancel Build(api)"),
        (ended(Job::Build(API), End::Cancelled), "load config"),
        (failed(Job::LoadConfig), ""),
        (edit_manifest(), "Deploy waits: Config"),
        (edit_config(), "load config; Deploy waits: Config"),
        (
            Input::Done(Job::LoadConfig, loaded),
            "build web; Deploy waits: Image(web)",
        ),
        (failed(Job::Build(WEB)), "deploy web:1"),
    ]);
}

#[test]
fn a_modules_hooks_run_once_for_the_builds_of_one_edit() {
    let mut dev = Loop::at_rest(&web_and_api());
    dev.0.update(edit(WEB));
    dev.play([
        (edit(API), "build web; build api"),
        (image(WEB, 2, true), "BuildHooks(0) waits: Image(api)"),
        (image(API, 2, true), "run hooks"),
        (
            ended(Job::AfterHooks(0), End::Succeeded),
            "deploy web:2 api:2",
        ),
    ]);
}

#[test]
fn with_a_manual_trigger_enter_takes_an_edit_all_the_way() {
    let mut dev = Loop::at_rest(&[artifact("web")]);
    dev.0.automatic = Automatic {
        build: false,
        sync: false,
        deploy: false,
    };
    dev.play([
        (edit(WEB), "Build(web) waits: Manual"),
        (enter(), "build web; deploy web:1(building)"),
        (deployed(), ""),
        (built(WEB, 2), "deploy web:2"),
        (deployed(), ""),
        (edit_manifest(), "Deploy waits: Manual"),
        (
            Input::Request(Request::Rebuild),
            "rebuild web; deploy web:2(building)",
        ),
    ]);
}

#[test]
fn work_that_sets_itself_off_is_stopped_until_an_edit() {
    Loop::at_rest(&[artifact("web")]).play([
        (
            Input::Looping(Job::Build(WEB), "log".into()),
            "Build(web) waits: Loop(log)",
        ),
        (edit_manifest(), "deploy web:1; Build(web) waits: Loop(log)"),
        (edit(WEB), "build web"),
    ]);
}

fn paused(artifacts: &[usize], is_all: bool) -> Input {
    let artifacts = artifacts.into();
    Input::Paused { artifacts, is_all }
}

#[test]
fn a_paused_artifact_waits_even_for_enter_and_the_others_go_on() {
    let waits = "Build(web) waits: Paused";
    Loop::at_rest(&web_and_api()).play([
        (paused(&[WEB], false), ""),
        (edit(WEB), waits),
        (edit(API), &format!("build api; {waits}")),
        (built(API, 2), &format!("deploy web:1 api:2; {waits}")),
        (deployed(), waits),
        (enter(), &format!("deploy web:1 api:2; {waits}")),
        (deployed(), waits),
        (paused(&[], false), "build web"),
    ]);
}

#[test]
fn a_paused_project_lets_running_work_end_and_starts_nothing() {
    Loop::at_rest(&[artifact("web")]).play([
        (edit(WEB), "build web"),
        (paused(&[], true), ""),
        (built(WEB, 2), "Deploy waits: Paused"),
        (edit_config(), "Config waits: Paused; Deploy waits: Config"),
        (paused(&[], false), "load config; Deploy waits: Config"),
    ]);
}

#[test]
fn a_rebuild_of_one_artifact_builds_no_other() {
    let rebuild = Input::Rebuild {
        artifacts: vec![API],
        redeploys: false,
    };
    Loop::at_rest(&web_and_api()).play([(rebuild, "rebuild api"), (built(API, 1), "")]);
}

#[test]
fn a_wait_hears_only_of_the_newest_edit_to_its_artifacts_and_those_that_they_require() {
    let [mut web, api] = web_and_api();
    web.build.requires.push(BASE);
    let mut dev = Loop::at_rest(&[with_tests(web), api, artifact("base")]);
    let stuck = |job| Standing::Stuck(vec![(job, None)]);
    let rows = [
        (edit(API), Standing::Done),
        (failed(Job::Build(API)), Standing::Done),
        (edit(WEB), Standing::Busy),
        (built(WEB, 2), Standing::Busy),
        (failed(Job::Test(WEB)), stuck(Job::Test(WEB))),
        (edit(BASE), Standing::Busy),
        (built(BASE, 2), Standing::Busy),
        (deployed(), Standing::Busy),
        (built(WEB, 3), Standing::Busy),
        (ended(Job::Test(WEB), End::Succeeded), Standing::Busy),
        (deployed(), Standing::Done),
        (edit(BASE), Standing::Busy),
        (failed(Job::Build(BASE)), stuck(Job::Build(BASE))),
        (edit_config(), Standing::Busy),
        (failed(Job::LoadConfig), stuck(Job::LoadConfig)),
    ];
    for (row, (input, expected)) in rows.into_iter().enumerate() {
        dev.0.update(input);
        dev.step();
        assert_eq!(standing(&dev.0, vec![WEB]), expected, "row {}", row + 1);
    }
}

fn live_web() -> [ArtifactOutline; 1] {
    [ArtifactOutline {
        is_live: true,
        ..artifact("web")
    }]
}

#[test]
fn a_live_update_is_cancelled_by_a_newer_edit_and_keeps_its_files_until_it_succeeds() {
    Loop::at_rest(&live_web()).play([
        (save(WEB, "a"), "sync web [a]"),
        (save(WEB, "b"), "cancel Sync(web)"),
        (ended(Job::Sync(WEB), End::Cancelled), "sync web [a, b]"),
        (failed(Job::Sync(WEB)), ""),
        (save(WEB, "c"), "sync web [a, b, c]"),
        (synced(WEB, SyncResult::NeedsRebuild), "build web"),
        (built(WEB, 2), "deploy web:2"),
        (deployed(), ""),
        (Input::RollOut(WEB), "build web"),
    ]);
}

#[test]
fn a_live_update_waits_for_enter_if_any_of_its_steps_would() {
    let mut dev = Loop::at_rest(&live_web());
    dev.0.automatic.deploy = false;
    dev.play([
        (save(WEB, "a"), "Sync(web) waits: Manual"),
        (enter(), "sync web [a]; deploy web:1"),
    ]);
}

#[test]
fn leaving_replaces_the_images_with_the_helper_and_sends_no_other_new_one() {
    let mut dev = Loop::at_rest(&web_and_api().map(with_tests));
    let waits = "Deploy waits: Image(web)";
    dev.play([
        (edit(API), "build api"),
        (built(API, 2), "test api:2"),
        (edit_manifest(), "deploy web:1 api:1(building)"),
        (deployed_in_part(), ""),
        (Input::Stop, "cancel Test(api)"),
        (ended(Job::Test(API), End::Succeeded), ""),
        (Input::Leave(vec![WEB]), "build web"),
        (edit_manifest(), waits),
        (built(WEB, 2), "deploy web:2 api:1, no pruning"),
        (rolling_out(), ""),
    ]);
    assert!(!dev.0.is_over());
    dev.play([(Input::Rollout(workload(), End::Succeeded), "")]);
    assert!(dev.0.is_over());
}
