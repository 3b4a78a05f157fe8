//! `examples/modules` on a real API server.

use crate::support::Project;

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
    assert!(project.exists("deployment/toolbox") && !project.exists("poddisruptionbudget/store"));

    project.devloop("delete").succeeds();
    assert_eq!(project.list("deployments,services,limitranges").len(), 0);
}
