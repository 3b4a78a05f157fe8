//! How an image that Buildpacks made starts its process.

use serde_json::Value;

use super::Image;

pub const LAUNCHER: &str = "/cnb/lifecycle/launcher";
/// Each file in it is a link to the launcher, named after a process.
const PROCESSES: &str = "/cnb/process/";
const METADATA: &str = "io.buildpacks.build.metadata";
const GO_BUILDPACKS: [&str; 3] = ["google.go.build", "paketo-buildpacks/go-dist", "heroku/go"];

pub fn has_built_go(image: &Image) -> bool {
    let metadata = image.labels.get(METADATA);
    metadata.is_some_and(|text| GO_BUILDPACKS.iter().any(|id| text.contains(id)))
}

/// The launcher starts every process there, whatever the image's working directory is.
pub fn app_dir(image: &Image) -> Option<&str> {
    let stated = image.env.get("CNB_APP_DIR").filter(|dir| !dir.is_empty());
    let dir = stated.map_or("/workspace", String::as_str);
    image.labels.contains_key(METADATA).then_some(dir)
}

/// If the command names one of the image's processes, the launcher's arguments that spell it out.
pub fn spelled_out(image: &Image, command: &[String], args: &[String]) -> Option<Vec<String>> {
    let [program] = command else { return None };
    let (name, args) = match (program.strip_prefix(PROCESSES), args) {
        (Some(name), _) => (name, args),
        _ if program != LAUNCHER => return None,
        (None, [name]) => (name.as_str(), &[][..]),
        (None, []) => {
            let stated = image.env.get("CNB_PROCESS_TYPE");
            (stated.map_or("web", String::as_str), args)
        }
        _ => return None,
    };
    let metadata: Value = serde_json::from_str(image.labels.get(METADATA)?).ok()?;
    let mut processes = metadata["processes"].as_array()?.iter();
    let process = processes.find(|process| process["type"] == name)?;
    // Older launchers have one word as the command, and newer ones a list.
    let words = |value: &Value| -> Vec<String> {
        let list = value
            .as_array()
            .map_or(std::slice::from_ref(value), |it| it);
        let texts = list.iter().filter_map(Value::as_str);
        texts.map(super::command_line::escaped).collect()
    };
    let direct = (process["direct"] == true).then(|| "--".to_owned());
    let own = [words(&process["command"]), words(&process["args"])].concat();
    Some(direct.into_iter().chain(own).chain(args.to_vec()).collect())
}
