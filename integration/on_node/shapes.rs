//! Checks the stand-in node against the real one: the same pods must get the same statuses.

use serde_json::{Value, json};

use crate::observe::world::{World, with_real_node, with_stand_in, write_workloads};
use crate::support::eventually_some;

const NEVER: &str = "restartPolicy: Never";
/// Each pod's name, its fields, its container's, and the state in which it is compared.
#[rustfmt::skip]
const PODS: [(&str, &str, &str, &str); 5] = [
    ("ready", "initContainers: [{name: setup, image: '@ID@-app', command: ['true']}]", "", "running"),
    ("done", NEVER, "command: ['true']", "Completed"),
    ("failed", NEVER, "command: [sh, -c, 'exit 3']", "Error"),
    ("typo", NEVER, "command: [/no-such-program]", "StartError"),
    ("loop", "", "command: ['false']", "CrashLoopBackOff"),
];

#[test]
#[ignore = "needs the real node"]
fn the_stand_in_reports_what_a_kubelet_reports() {
    let [real, stand_in] = [with_real_node(), with_stand_in()].map(|project| {
        write_workloads(
            &project,
            &PODS.map(|(name, pod, main, _)| ("Pod", name, pod, main)),
        );
        project.devloop("run --status-check=false").succeeds();
        PODS.map(|(name, _, _, state)| shape_in(&project, name, state))
    });
    for (real, stand_in) in real.iter().zip(stand_in) {
        assert_eq!(stand_in, *real);
    }
}

/// What devloop reads of the pod's status, once it is in this state. Times and ids only have to be there.
fn shape_in(project: &World, pod: &str, state: &str) -> Value {
    eventually_some(&format!("pod {pod} to be {state}"), || {
        // A kubelet reports its back-off only when it next looks at the pod, which any change makes it do.
        project.kubectl(&format!(
            "annotate pod/{pod} --overwrite look={}",
            fastrand::u32(..)
        ));
        let status = project.field(&format!("pod/{pod}"), "/status");
        let main = &status["containerStatuses"][0];
        let (name, details) = main["state"].as_object()?.iter().next()?;
        let has_arrived = match &**name {
            "running" => state == name && main["ready"] == true,
            // The phase follows once the node has stopped the pod's sandbox.
            "terminated" => {
                details["reason"] == state
                    && !matches!(status["phase"].as_str()?, "Running" | "Pending")
            }
            _ => details["reason"] == state,
        };
        let mut conditions = status["conditions"].as_array()?.iter();
        let ready = conditions.find(|it| it["type"] == "Ready")?;
        has_arrived.then(|| {
            json!({
                "pod": pod, "phase": status["phase"], "ready": ready["status"],
                "ready since": ready["lastTransitionTime"].is_string(),
                "init": container_shape(&status["initContainerStatuses"][0]),
                "main": container_shape(main),
            })
        })
    })
}

fn container_shape(status: &Value) -> Value {
    let state_shape = |state: &Value| {
        let (name, details) = state.as_object()?.iter().next()?;
        let given = ["startedAt", "finishedAt", "containerID", "message"].map(|field| {
            (
                field,
                details[field].as_str().is_some_and(|it| !it.is_empty()),
            )
        });
        Some(json!([name, details["reason"], details["exitCode"], given]))
    };
    json!({
        "ready": status["ready"], "has restarted": status["restartCount"].as_u64() > Some(0),
        "state": state_shape(&status["state"]), "last state": state_shape(&status["lastState"]),
    })
}
