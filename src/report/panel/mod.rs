//! The status of `dev`, pinned under the scrolling log.
//!
//! The cursor rests on the empty line above the panel, where the next log line will go. So erasing
//! from the cursor down removes the panel, however a resize has wrapped it and whoever does it.

mod layout;
mod screen;

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

pub(super) use screen::Screen;

use super::printer::Printer;
use crate::mutex::lock;
use crate::platform::SingleKeys;

/// What the keys have chosen. They never wait for the printer, which a terminal may hold up.
#[derive(Clone, Default)]
struct Choices {
    /// The services, in the order in which they were last laid out.
    order: Vec<String>,
    chosen: Option<String>,
    /// The log shows only this service.
    filter: Option<String>,
    /// Takes the place of the list of keys.
    prompt: Option<String>,
    has_page: bool,
    /// A resize or another program has changed the screen, so the same text must be drawn again.
    is_disturbed: bool,
    is_closed: bool,
}

#[derive(Clone)]
struct Shared {
    choices: Arc<Mutex<Choices>>,
    wake: SyncSender<Wake>,
}

impl Shared {
    fn choices(&self) -> MutexGuard<'_, Choices> {
        lock(&self.choices)
    }

    fn redraw(&self) {
        self.choices().is_disturbed = true;
        self.wake(Wake::Now);
    }

    fn wake(&self, wake: Wake) {
        let _ = self.wake.try_send(wake);
    }
}

enum Wake {
    Now,
    /// An age in the panel will be out of date by then.
    After(Duration),
}

/// The keys' side of the panel. Nothing more is drawn once it is dropped.
pub struct Panel(Shared);

impl Panel {
    /// None unless progress goes to the terminal that keys are read from.
    pub fn open(keys: &SingleKeys, has_page: bool) -> Option<Self> {
        // The printer may be stuck on a full pipe.
        std::io::stdout().is_terminal().then_some(())?;
        let (wake, woken) = mpsc::sync_channel(64);
        let choices = Arc::new(Mutex::new(Choices {
            has_page,
            ..Choices::default()
        }));
        let shared = Shared { choices, wake };
        super::with_printer(|printer| printer.pin(Screen::new(shared.clone())))?.then_some(())?;
        let on_return = shared.clone();
        keys.pin_panel(move || on_return.redraw());
        std::thread::spawn(move || {
            let mut wait = Duration::ZERO;
            loop {
                match woken.recv_timeout(wait) {
                    Ok(Wake::After(next)) => wait = next,
                    Ok(Wake::Now) | Err(RecvTimeoutError::Timeout) => {
                        wait = Duration::MAX;
                        super::with_printer(Printer::draw_panel);
                    }
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        });
        Some(Self(shared))
    }

    pub fn chosen(&self) -> Option<String> {
        self.0.choices().chosen.clone()
    }

    /// Moves to the next service or the one before, and round at either end.
    pub fn choose(&self, is_next: bool) {
        self.change(|choices| {
            let mut order = choices.order.clone();
            if !is_next {
                order.reverse();
            }
            let place = (order.iter()).position(|name| Some(name) == choices.chosen.as_ref());
            let next = place.and_then(|place| order.get(place + 1));
            choices.chosen = next.or(order.first()).cloned();
        });
    }

    /// Filters the log to the chosen service, or ends that filter. Gives the filter that now holds.
    pub fn toggle_filter(&self) -> Option<String> {
        self.change(|choices| {
            let is_new = choices.filter != choices.chosen;
            choices.filter = choices.chosen.clone().filter(|_| is_new);
            choices.filter.clone()
        })
    }

    pub fn choose_all(&self) {
        self.change(|choices| (choices.chosen, choices.filter) = (None, None));
    }

    pub fn prompt(&self, text: Option<&str>) {
        self.change(|choices| choices.prompt = text.map(str::to_owned));
    }

    pub fn redraw(&self) {
        self.0.redraw();
    }

    fn change<T>(&self, change: impl FnOnce(&mut Choices) -> T) -> T {
        let result = change(&mut self.0.choices());
        self.0.wake(Wake::Now);
        result
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        self.change(|choices| choices.is_closed = true);
    }
}
