//! `devloop plan` needs no cluster.

use super::fixtures::*;
use crate::support::Project;

fn offline(objects: &[&str]) -> Project {
    let project = Project::new();
    configure(&project, "app.yaml", "");
    declare(&project, objects);
    project
}

#[test]
fn it_prints_the_steps_and_why_something_was_hoisted() {
    let project = Project::new();
    project.copy_example("first-deploy");
    let expected = "  1. Namespace/cafe  (hoisted from k8s/namespace.yaml:1:1: Menu.cafe.example.com/breakfast needs it)
     CustomResourceDefinition/menus.cafe.example.com  (hoisted from k8s/menu-definition.yaml:1:1: Menu.cafe.example.com/breakfast needs it)
  2. Menu.cafe.example.com/breakfast in cafe
     ConfigMap/web in cafe
     Service/web in cafe
  3. Deployment/web in cafe
Kept if no longer declared
     CustomResourceDefinition/menus.cafe.example.com: it may hold data; `devloop delete --leftovers` removes it
     Namespace/cafe: it may hold data; `devloop delete --leftovers` removes it
";
    assert_eq!(project.devloop("plan").succeeds().stdout, expected);
    let sequential = project.devloop("plan --apply-mode sequential").fails();
    sequential
        .says_in_order(&["1. Menu", "5. Wait for Deployment/web", "7. Namespace/cafe"])
        .says("needs Namespace/cafe, which is declared later")
        .says("1 thing would fail");
}

#[test]
fn it_finds_what_an_empty_cluster_would_lack() {
    let needs = "envFrom: [{configMapRef: {name: absent}}, {configMapRef: {name: present}}, {secretRef: {name: spare, optional: true}}], \
                 env: [{name: KEY, valueFrom: {secretKeyRef: {name: keys, key: k}}}],";
    let web = deployment("web", "", needs)
        .replace("containers:", "serviceAccountName: robot, containers:");
    let role = object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "reader, namespace: ignored",
        "",
    );
    let project = offline(&[
        &kettle("blue"),
        &config_map("lost, namespace: nowhere"),
        &web,
        &config_map("present"),
        &role,
    ]);
    let plan = project
        .devloop("plan")
        .exits(1)
        .says("no CRD in the project")
        .says("5 things");
    let plan = [
        "Namespace/nowhere",
        "ConfigMap/absent",
        "Secret/keys",
        "ServiceAccount/robot",
    ]
    .iter()
    .fold(plan, |plan, gap| plan.says(&format!("needs {gap}")));
    plan.never_says("spare").never_says("ignored");
}

#[test]
fn a_release_comes_a_step_after_those_that_it_depends_on_or_after_eight_others() {
    let project = Project::new();
    project.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: empty, version: 1.0.0}",
    );
    let releases = "[{name: web, chartPath: chart, dependsOn: [db]}, {name: db, chartPath: chart}]";
    project.write("skaffold.yaml", format!("apiVersion: skaffold/v4beta13\nkind: Config\ndeploy: {{helm: {{releases: {releases}}}}}"));
    project
        .devloop("plan")
        .succeeds()
        .says_in_order(&["1. Release.helm.sh/db", "2. Release.helm.sh/web"]);

    let nine = (1..=9).map(|number| format!("{{name: r{number}, chartPath: chart}}"));
    let nine = format!("[{}]", Vec::from_iter(nine).join(", "));
    project.edit("skaffold.yaml", releases, &nine);
    let steps = [
        "1. Release.helm.sh/r1",
        "   Release.helm.sh/r8",
        "2. Release.helm.sh/r9",
    ];
    project.devloop("plan").succeeds().says_in_order(&steps);
}

#[test]
fn a_release_is_shown_object_by_object_in_its_own_namespace() {
    let project = Project::new();
    let hook = job("migrate, annotations: {helm.sh/hook: pre-install}", "up");
    project
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0}",
        )
        .write("chart/templates/web.yaml", deployment("web", "", ""))
        .write("chart/templates/migrate.yaml", hook);
    declare(&project, &[&config_map("paint")]);
    let release = "{name: shop, chartPath: chart, namespace: shop, createNamespace: true}";
    let deploy = format!("deploy: {{kubectl: {{}}, helm: {{releases: [{release}]}}}}");
    configure(&project, "app.yaml", &deploy);
    project.devloop("plan").succeeds().says_in_order(&[
        "1. Release.helm.sh/shop in shop\n",
        "     Deployment/web in shop\n",
        "     Job/migrate in shop  (hook: pre-install)\n",
        "2. ConfigMap/paint",
    ]);
}
