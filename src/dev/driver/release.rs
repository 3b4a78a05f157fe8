//! Lets one kind of held work start, as an IDE asks: once, or from now on.

use super::Driver;
use crate::dev::action::Input;
use crate::dev::message::Reply;
use crate::dev::state::Automatic;
use crate::event::Hold;

pub struct Releases {
    /// What starts without being asked for.
    always: Automatic,
    /// What may also start, until the loop next has no job.
    once: Option<Automatic>,
    /// Each waits for its barrier, so that it covers all that was saved before it.
    asked: Vec<(u64, Automatic, Reply<()>)>,
}

impl Releases {
    pub fn new(always: Automatic) -> Self {
        Self {
            always,
            once: None,
            asked: Vec::new(),
        }
    }
}

impl Driver<'_> {
    pub(super) fn set_automatic(&mut self, automatic: Automatic) {
        self.releases.always = automatic;
        self.allow_released_work();
    }

    pub(super) fn ask_release(&mut self, kinds: Automatic, reply: Reply<()>) {
        if let Some(barrier) = self.raise_barrier(true) {
            self.releases.asked.push((barrier, kinds, reply));
        }
    }

    pub(super) fn release_at_barrier(&mut self, barrier: u64) {
        let asked = &mut self.releases.asked;
        if let Some(index) = asked.iter().position(|(own, ..)| *own == barrier) {
            let (_, kinds, reply) = asked.remove(index);
            self.releases.once = Some(kinds.or(self.releases.once));
            self.allow_released_work();
            let _ = reply.send(());
        }
    }

    /// Comes after the actions of each decision have started.
    pub(super) fn end_release_at_rest(&mut self) {
        if self.jobs.is_empty() && self.releases.once.take().is_some() {
            self.state.update(Input::Automatic(self.releases.always));
        }
    }

    fn allow_released_work(&mut self) {
        let input = Input::Automatic(self.releases.always.or(self.releases.once));
        let has_held_work = (self.reporter)
            .with_status(|status| status.held().any(|(_, hold)| *hold == Hold::Manual));
        if has_held_work {
            self.take_news(input);
        } else {
            self.state.update(input);
        }
    }
}
