//! `dev` prunes only when the files are at rest.

use super::fixtures::*;
use crate::support::Project;

#[test]
fn nothing_is_pruned_while_git_is_changing_the_tree() {
    let project = Project::with_cluster();
    configure(&project, "'k8s/*.yaml'", "");
    project.write("k8s/paint.yaml", config_map("paint"));
    project.write("k8s/brush.yaml", config_map("brush"));
    project.git("init");
    let mut dev = project.start(DEV);
    dev.wait_for(IDLE);

    project.write(".git/rebase-merge/head-name", "main");
    project.remove("k8s/brush.yaml");
    dev.wait_for("Pruning waits for git");
    project.edit("k8s/paint.yaml", "red", "blue");
    dev.wait_for("changed ConfigMap/paint");
    assert!(project.exists("configmap/brush"));

    project.remove(".git/rebase-merge");
    dev.wait_for("pruned ConfigMap/brush");
    dev.stop().succeeds().says("1 deleted");
}
