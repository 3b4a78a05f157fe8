//! Runs `manifests.hooks`, and remembers what they saw so that they run only for a change.

use std::collections::HashMap;
use std::sync::Arc;

use super::cache::reuse;
use super::{Options, Rendered, to_yaml};
use crate::config::model::{HostHook, RenderHook};
use crate::config::{Module, Project};
use crate::error::{Error, Result};
use crate::event::Reporter;
use crate::hooks::HookEnv;
use crate::location::Location;
use crate::manifest::{self, Object};
use crate::template::Vars;
use crate::transform::Substitutions;

#[derive(Default)]
pub struct RenderHooks {
    /// The `before` hooks that last ran, and the render that followed.
    before: Option<(Vec<RenderHook>, Snapshot)>,
    after: HashMap<usize, AfterHookRun>,
}

/// The objects and each release's fingerprint, or the error.
type Snapshot = Result<(Objects, Vec<String>), String>;

/// One module's objects on either side of its `after` hooks.
struct AfterHookRun {
    hooks: Vec<RenderHook>,
    input: Objects,
    output: Vec<Arc<Object>>,
}

/// Equal if they are the very same objects.
struct Objects(Vec<Arc<Object>>);

impl PartialEq for Objects {
    fn eq(&self, other: &Self) -> bool {
        self.0
            .iter()
            .map(Arc::as_ptr)
            .eq(other.0.iter().map(Arc::as_ptr))
    }
}

pub fn any_before(project: &Project) -> bool {
    all_before(project).next().is_some()
}

impl RenderHooks {
    pub fn has_run(&self, project: &Project) -> bool {
        let last = self.before.as_ref();
        last.is_some_and(|(hooks, _)| hooks.iter().eq(all_before(project)))
    }

    pub fn has_seen(&self, collected: &Result<Rendered>) -> bool {
        let last = self.before.as_ref();
        last.is_some_and(|(_, seen)| *seen == snapshot(collected))
    }

    pub fn remember(&mut self, project: &Project, collected: &Result<Rendered>) {
        self.before = Some((all_before(project).cloned().collect(), snapshot(collected)));
    }

    pub async fn run_before(
        &mut self,
        project: &Project,
        options: &Options,
        reporter: &Reporter,
    ) -> Result<()> {
        self.before = None;
        for module in &project.modules {
            for hook in on_host(&module.config.manifests.hooks.before) {
                let env = environment(project, module, options)?;
                env.run(hook, &module.dir, reporter).await?;
            }
        }
        Ok(())
    }

    pub async fn run_after(
        &mut self,
        project: &Project,
        options: &Options,
        substitutions: &Substitutions,
        rendered: &mut Rendered,
        reporter: &Reporter,
    ) -> Result<()> {
        for (index, module) in project.modules.iter().enumerate() {
            let hooks = &module.config.manifests.hooks.after;
            let objects = &mut rendered.modules[index].objects;
            if hooks.is_empty() || objects.is_empty() {
                continue;
            }
            let (input, last) = (Objects(objects.clone()), self.after.get(&index));
            if let Some(last) = last.filter(|last| last.hooks == *hooks && last.input == input) {
                objects.clone_from(&last.output);
                continue;
            }
            let env = environment(project, module, options)?;
            for hook in on_host(hooks) {
                let text = to_yaml(objects, substitutions);
                if let Some(printed) = env.pipe(hook, &module.dir, &text, reporter).await? {
                    *objects = changed_by(hook, &printed, objects)?;
                    options
                        .trace
                        .step("hook", &hook.command.at, objects.iter().map(Arc::as_ref));
                }
            }
            *objects = reuse(
                objects.iter().cloned(),
                last.map_or(&[], |last| &last.output),
            );
            let (hooks, output) = (hooks.clone(), objects.clone());
            self.after.insert(
                index,
                AfterHookRun {
                    hooks,
                    input,
                    output,
                },
            );
        }
        Ok(())
    }
}

/// What the hook printed. Each object keeps the place and entry of the one it replaces.
fn changed_by(hook: &HostHook, printed: &str, input: &[Arc<Object>]) -> Result<Vec<Arc<Object>>> {
    let at = &hook.command.at;
    let objects = manifest::parse(printed, &Location::of_file("(the hook's output)"));
    let objects = objects.map_err(|error| error.note(format!("the hook is at {at}")))?;
    if objects.is_empty() {
        return Err(Error::new("this hook printed no objects")
            .at(at)
            .hint("with `withChange`, print all of the manifests on stdout"));
    }
    let by_id: HashMap<_, _> = input.iter().map(|object| (&object.id, object)).collect();
    let mut entry = input.first().map_or(0, |first| first.entry);
    let placed = objects.into_iter().map(|object| {
        let original = by_id.get(&object.id);
        // Entry numbers never decrease, so the order that the hook printed is the declared order.
        entry = entry.max(original.map_or(0, |original| original.entry));
        let at = original.map_or(at, |original| &original.at).clone();
        Arc::new(Object {
            at,
            entry,
            ..object
        })
    });
    Ok(placed.collect())
}

fn environment(project: &Project, module: &Module, options: &Options) -> Result<HookEnv> {
    let target = options.target(project).ok();
    let (context, namespace) = target
        .map(|target| (target.context, target.namespace))
        .unzip();
    let kubectl = module.config.deploy.kubectl.as_ref();
    let configured = kubectl.and_then(|kubectl| kubectl.default_namespace.as_ref());
    let configured = configured
        .map(|text| text.expand(&Vars::new()))
        .transpose()?;
    let namespace = options.namespace.clone().or(configured).or(namespace);
    Ok(HookEnv::new(&project.dir)
        .with("KUBE_CONTEXT", context.unwrap_or_default())
        .with("NAMESPACES", namespace.unwrap_or_default())
        .with_optional("DEFAULT_REPO", options.default_repo.as_ref())
        .with_kubeconfig(options.access.kubeconfig.as_deref()))
}

fn snapshot(collected: &Result<Rendered>) -> Snapshot {
    let rendered = collected.as_ref().map_err(Error::to_string)?;
    let releases = rendered.modules.iter().flat_map(|module| &module.releases);
    let fingerprints = releases.map(|release| release.fingerprint().unwrap_or_default());
    Ok((
        Objects(rendered.objects().cloned().collect()),
        fingerprints.collect(),
    ))
}

fn all_before(project: &Project) -> impl Iterator<Item = &RenderHook> {
    let modules = project.modules.iter();
    modules.flat_map(|module| &module.config.manifests.hooks.before)
}

fn on_host(hooks: &[RenderHook]) -> impl Iterator<Item = &HostHook> {
    hooks.iter().flat_map(|hook| &hook.host)
}
