//! Tag policies. None needs Docker.

use super::*;

fn project() -> Project {
    let project = Project::new();
    project
        .write("app/Dockerfile", "FROM scratch\nCOPY src /src\n")
        .write("app/src/a", "1\n")
        .write("app/src/b/c", "2\n");
    project
        .write("app/.dockerignore", "**/*.log\n")
        .write("app/src/x.log", "")
        .write(".gitignore", "skaffold.yaml\n");
    project
}

#[track_caller]
fn dry_run(project: &Project, policy: &str, flags: &str) -> Run {
    configure(
        project,
        &format!("build: {{tagPolicy: {policy}, artifacts: [{{image: team/app, context: app}}]}}"),
    );
    project.devloop(&format!("build --dry-run --quiet {flags}"))
}

#[track_caller]
fn tag(project: &Project, policy: &str) -> String {
    image(
        &dry_run(project, policy, "")
            .succeeds()
            .never_says("warning"),
        0,
    )
    .replace("team/app:", "")
}

#[test]
fn git_tags_follow_the_variant_and_only_the_context_makes_them_dirty() {
    let project = project();
    for command in ["init -b feature/x", "add .", "commit -m first", "tag v1+a"] {
        project.git(command);
    }
    project.write("beside", "");
    let git = |arguments| project.git(arguments).stdout.trim().to_owned();
    let cases = [
        ("{}", "v1_a".to_owned()),
        (
            "{variant: commitsha, prefix: c-}",
            format!("c-{}", git("rev-parse HEAD")),
        ),
        ("{variant: AbbrevCommitSha}", git("rev-parse --short HEAD")),
        ("{variant: TreeSha}", git("rev-parse HEAD:app")),
        (
            "{variant: AbbrevTreeSha}",
            git("rev-parse --short HEAD:app"),
        ),
        ("{variant: Branches}", "feature_x".to_owned()),
    ];
    for (settings, expected) in cases {
        assert_eq!(
            tag(&project, &format!("{{gitCommit: {settings}}}")),
            expected
        );
    }
    project.write("app/new", "");
    assert_eq!(tag(&project, "{gitCommit: {}}"), "v1_a-dirty");
    assert_eq!(tag(&project, "{gitCommit: {ignoreChanges: true}}"), "v1_a");
    dry_run(&project, "{gitCommit: {variant: Shas}}", "")
        .exits(1)
        .says("skaffold.yaml:3:")
        .says("Shas");
}

#[test]
fn the_other_policies_give_what_skaffold_gives() {
    let mut project = project();
    project.env("STAGE", "qa");
    let year = jiff::Timestamp::now().strftime("%Y").to_string();
    let cases = [
        ("{sha256: {}}", "latest"),
        (
            "{inputDigest: {}}",
            "efc3e39d9797f39a5941e800883ec846d6591365bc49e9862a4d7c5020c3d502",
        ),
        (
            r#"{envTemplate: {template: '{{.STAGE}}-{{.UNSET | default "0"}}'}}"#,
            "qa-0",
        ),
        (
            "{dateTime: {format: '2006_MST', timezone: UTC}}",
            &format!("{year}_UTC"),
        ),
        (
            "{customTemplate: {template: '{{.A}}_{{.SHA}}', components: [{name: A, envTemplate: {template: '{{.STAGE}}'}}]}}",
            "qa_latest",
        ),
    ];
    for (policy, expected) in cases {
        assert_eq!(tag(&project, policy), expected);
    }
}

#[test]
fn a_policy_that_fails_gives_latest_with_a_warning() {
    for (policy, cause) in [
        ("{gitCommit: {}}", "not in a git repository"),
        ("{envTemplate: {template: '{{.UNSET}}'}}", "UNSET"),
    ] {
        let run = dry_run(&project(), policy, "")
            .succeeds()
            .says("warning")
            .says(cause);
        assert_eq!(image(&run, 0), "team/app:latest");
    }
}

#[test]
fn flags_replace_the_tag_and_move_the_name() {
    let project = project();
    let run = dry_run(&project, "{gitCommit: {}}", "-t v2 -d registry.test/me").succeeds();
    assert_eq!(image(&run, 0), "registry.test/me/team_app:v2");
    dry_run(&project, "{gitCommit: {}}", "-t 'v 2'")
        .exits(1)
        .says("not a valid image tag");
}
