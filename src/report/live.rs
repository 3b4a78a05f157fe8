//! One line at the foot of the terminal for each piece of work under way.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::wording;
use crate::event::{Event, Phase};
use crate::text::printable;

/// More would push the log off a small terminal. The rest come up as these finish.
const MOST_LINES: usize = 10;

pub struct Live {
    screen: MultiProgress,
    shown: HashMap<String, ProgressBar>,
    queued: indexmap::IndexMap<String, String>,
}

impl Live {
    pub fn on_stdout() -> Self {
        Self::on(ProgressDrawTarget::stdout())
    }

    pub fn on_stderr() -> Self {
        Self::on(ProgressDrawTarget::stderr())
    }

    fn on(target: ProgressDrawTarget) -> Self {
        Self {
            screen: MultiProgress::with_draw_target(target),
            shown: HashMap::new(),
            queued: Default::default(),
        }
    }

    /// Follows the event. True if it needs no line of its own.
    pub fn absorb(&mut self, event: &Event) -> bool {
        match event {
            Event::Task {
                task,
                phase,
                elapsed,
            } => match phase {
                Phase::Progress(_) => {
                    let detail = wording::detail(task, phase, None, *elapsed);
                    self.show(&wording::name(task), &detail.unwrap_or_default());
                    return true;
                }
                Phase::Started | Phase::Held(_) => {}
                _ => self.hide(&wording::name(task)),
            },
            Event::Applying { done, total } if done < total => {
                self.show("Applying", &format!("{done}/{total}"))
            }
            Event::Applying { .. } | Event::Watching => self.hide("Applying"),
            _ => {}
        }
        false
    }

    pub fn above(&self, write: impl FnOnce()) {
        if self.shown.is_empty() {
            write()
        } else {
            self.screen.suspend(write)
        }
    }

    pub fn clear(&mut self) {
        self.queued.clear();
        for (_, line) in self.shown.drain() {
            line.finish_and_clear();
            self.screen.remove(&line);
        }
    }

    fn show(&mut self, task: &str, detail: &str) {
        if self.shown.len() >= MOST_LINES && !self.shown.contains_key(task) {
            self.queued.insert(task.into(), detail.into());
            return;
        }
        let line = self.shown.entry(task.into()).or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed:>3.dim} {wide_msg}");
            let line = self.screen.add(ProgressBar::new_spinner());
            line.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            line.enable_steady_tick(Duration::from_millis(100));
            line
        });
        line.set_message(printable(&format!(
            "{task}: {}",
            detail.lines().next().unwrap_or_default()
        )));
    }

    fn hide(&mut self, task: &str) {
        self.queued.shift_remove(task);
        let Some(line) = self.shown.remove(task) else {
            return;
        };
        line.finish_and_clear();
        self.screen.remove(&line);
        if let Some((task, detail)) = self.queued.shift_remove_index(0) {
            self.show(&task, &detail);
        }
    }
}
