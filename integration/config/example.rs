//! Projects of several modules on a real API server.

use super::*;

#[test]
fn the_modules_example_deploys_in_order_and_follows_its_profiles() {
    let project = Project::with_cluster();
    project.copy_example("modules");
    let run = |flags: &str| {
        project
            .devloop(&format!("run --status-check=false {flags}"))
            .succeeds()
    };

    run("-p production").says_in_order(&[
        "PodDisruptionBudget/store",
        "Deployment/web",
        "LimitRange/shop",
    ]);
    assert_eq!(project.field("deployment/web", "/spec/replicas"), 3);
    assert!(!project.exists("deployment/toolbox"));

    run("-m store");
    assert!(
        project.exists("deployment/web"),
        "a module that -m leaves out is not pruned"
    );

    run("-p toolbox");
    assert_eq!(project.field("deployment/web", "/spec/replicas"), 1);
    assert!(project.exists("deployment/toolbox"));

    project.devloop("delete --all").succeeds();
    assert_eq!(
        project.list("deployments,services,limitranges,pdb").len(),
        0
    );
}

#[test]
fn as_in_skaffold_one_of_several_modules_is_deployed_only_with_a_deployer() {
    let project = Project::with_cluster();
    let deployed = module("manifests: {rawYaml: [a.yaml]}\ndeploy: {kubectl: {}}");
    project.write(
        "skaffold.yaml",
        format!(
            "{}---\n{deployed}",
            module("manifests: {rawYaml: [b.yaml]}")
        ),
    );
    write_objects(&project, &["a", "b"]);
    project
        .devloop("run")
        .succeeds()
        .says("skaffold.yaml:3:12: these manifests are not deployed");
    assert!(project.exists("configmap/a") && !project.exists("configmap/b"));
}
