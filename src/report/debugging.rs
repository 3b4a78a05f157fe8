//! Says how to attach to a container.

use crate::event::{DebugPort, DebuggedContainer};

pub fn text(container: &DebuggedContainer, is_running: bool) -> String {
    let (name, pod, runtime) = (&container.container, &container.pod, &container.runtime);
    if !is_running {
        return format!("Debugging of {name} in pod {pod} has ended");
    }
    let mut lines = vec![format!("Debugging {name} ({runtime}) in pod {pod}")];
    for port in &container.ports {
        lines.extend(forward_command(container, port).map(|it| format!("  forward: {it}")));
        lines.push(format!("  attach: {}", attach_command(port)));
    }
    if runtime == "netcore" {
        let namespace = &container.namespace;
        lines.push(format!(
            "  attach: have the IDE run `kubectl exec -i -n {namespace} {pod} -c {name} -- /dbg/netcore/vsdbg`"
        ));
    }
    lines.join("\n")
}

fn forward_command(container: &DebuggedContainer, port: &DebugPort) -> Option<String> {
    let (namespace, pod) = (&container.namespace, &container.pod);
    let command = format!("kubectl port-forward -n {namespace} {pod} {}", port.port);
    port.local.is_none().then_some(command)
}

fn attach_command(port: &DebugPort) -> String {
    let address = match port.local {
        Some(address) => address.to_string(),
        None => format!("127.0.0.1:{}", port.port),
    };
    match &*port.protocol {
        "dlv" => format!("dlv connect {address}"),
        "jdwp" => format!("jdb -attach {address}"),
        "devtools" => format!("node inspect {address}"),
        "dap" => format!("a DAP client, such as VS Code's Python debugger, to {address}"),
        protocol => format!("a {protocol} client to {address}"),
    }
}
