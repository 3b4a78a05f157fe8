//! What each profile does to the objects. A profile changes the config and not an object, so the
//! only way to tell is to render with and without it.

use std::sync::Arc;

use crate::config::model::Text;
use crate::config::{self, Project, Selection};
use crate::error::Result;
use crate::event::Reporter;
use crate::image::Images;
use crate::manifest::Object;
use crate::manifest::{Step, Trace};
use crate::render::{self, Renderer};

/// Each active profile, with the objects as they were before it.
pub struct Profiles(Vec<(Text, Vec<Arc<Object>>)>);

impl Profiles {
    /// Profiles that the project does not render without are left out, and count with the one before.
    pub async fn render(
        project: &Project,
        selection: &Selection,
        options: &render::Options,
        images: &Images,
    ) -> Self {
        let mut active: Vec<&Text> = Vec::new();
        for profile in project.modules.iter().flat_map(|module| &module.profiles) {
            if active.iter().all(|known| known.value != profile.value) {
                active.push(profile);
            }
        }
        let mut renders = Vec::new();
        for (index, profile) in active.iter().enumerate() {
            if let Ok(objects) = render_without(&active[index..], selection, options, images).await
            {
                renders.push(((*profile).clone(), objects));
            }
        }
        Self(renders)
    }

    /// The finished object with no profiles, then after each. Its body is null while it is absent.
    pub fn steps(&self, object: &Object) -> Vec<Step> {
        let bodies = self
            .0
            .iter()
            .map(|(_, objects)| counterpart(object, objects));
        let bodies = bodies.map(|found| found.map(|found| found.body.clone()).unwrap_or_default());
        let names = self
            .0
            .iter()
            .map(|(name, _)| (format!("profile {name}"), name.at.clone()));
        let names = [("no profile".to_owned(), Default::default())]
            .into_iter()
            .chain(names);
        let steps = names.zip(bodies.chain([object.body.clone()]));
        steps
            .map(|((what, at), body)| Step { what, at, body })
            .collect()
    }
}

async fn render_without(
    profiles: &[&Text],
    selection: &Selection,
    options: &render::Options,
    images: &Images,
) -> Result<Vec<Arc<Object>>> {
    let mut selection = selection.clone();
    selection
        .profiles
        .retain(|name| profiles.iter().all(|off| off.value != *name));
    selection
        .profiles
        .extend(profiles.iter().map(|name| format!("-{name}")));
    let quiet = Reporter::default();
    let project = config::load(&selection, &quiet).await.0?;
    let mut renderer = Renderer::new(render::Options {
        trace: Trace::default(),
        ..options.clone()
    });
    let rendered = renderer.render(&project, images, &quiet).await?;
    Ok(rendered.objects().cloned().collect())
}

/// A profile may rename the object, or move it to another namespace.
fn counterpart<'a>(object: &Object, objects: &'a [Arc<Object>]) -> Option<&'a Arc<Object>> {
    let of_kind = || {
        objects
            .iter()
            .filter(|other| other.id.is(&object.id.group, &object.id.kind))
    };
    let same_id = of_kind().find(|other| other.id == object.id);
    same_id
        .or_else(|| of_kind().find(|other| other.at == object.at && other.at.line > 0))
        .or_else(|| of_kind().find(|other| other.id.name == object.id.name))
}
