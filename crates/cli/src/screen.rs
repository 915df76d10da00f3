//! The one way to the terminal while work is under way, so that a spinner, streamed text and
//! warnings never write over each other.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;
use tracing::Level;

use crate::settings::variable;
use crate::terminal::{self, Palette, Style, one_line, safe};

const SPINNER_WIDTH: usize = 60;
const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME_TIME: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[2K";
/// Between these, a line that is too long for a narrow window is cut off and does not wrap.
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

/// How messages are written to standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum LogFormat {
    #[default]
    Text,
    Json,
}

/// What a message is about, by name.
pub(crate) type Fields = std::collections::BTreeMap<&'static str, Value>;

/// Clones share. All text that it is given is made [`safe`].
#[derive(Clone, Debug)]
pub(crate) struct Screen {
    palette: Palette,
    /// Whether standard error is a terminal. If not, progress is left out.
    watched: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    /// What is being waited for, and since when. This is not indicatif's spinner, which pads its line
    /// to the margin, so that each echoed key, `^C` too, leaves a stale copy behind.
    spinner: Option<(String, Instant)>,
    ticking: bool,
    /// Whether streamed text has left the cursor in the middle of a line.
    mid_line: bool,
    format: LogFormat,
}

impl State {
    fn draw_spinner(&self) {
        if let Some((doing, since)) = &self.spinner {
            let elapsed = since.elapsed();
            let frame = FRAMES[elapsed.div_duration_f32(FRAME_TIME) as usize % FRAMES.len()];
            write(&format!("{ERASE_LINE}{NO_WRAP}{frame} {doing} ({}s) {WRAP}", elapsed.as_secs()));
        }
    }

    fn stop_spinner(&mut self) {
        if self.spinner.take().is_some() {
            write(ERASE_LINE);
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            let _ = terminal::print("\n");
        }
    }
}

/// There is nowhere left to report that standard error is closed.
fn write(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

impl Screen {
    pub(crate) fn new() -> Self {
        let watched = io::stderr().is_terminal();
        Self { palette: Palette::stderr(), watched, state: Arc::default() }
    }

    pub(crate) fn set_format(&self, format: LogFormat) {
        self.state().format = format;
    }

    pub(crate) fn error(&self, message: &str) {
        self.tell(Level::ERROR, message, &[(Some(Style::Red), "error: "), (None, message)]);
    }

    pub(crate) fn warning(&self, message: &str) {
        self.tell(Level::WARN, message, &[(Some(Style::Yellow), "warning: "), (None, message)]);
    }

    /// Something that the user must hear, on a terminal or not.
    pub(crate) fn notice(&self, message: &str) {
        self.tell(Level::INFO, message, &[(None, message)]);
    }

    /// A line of a service's log, which opens with the time and ends with `fields`.
    pub(crate) fn log(&self, level: Level, message: &str, fields: &Fields) {
        #[derive(Serialize)]
        struct Line<'a> {
            time: &'a str,
            level: &'a str,
            message: &'a str,
            #[serde(flatten)]
            fields: &'a Fields,
        }
        let time = &format!("{:.3}", jiff::Timestamp::now());
        let level = &level.as_str().to_lowercase();
        let format = self.state().format;
        let line = match format {
            LogFormat::Json => {
                terminal::json(&Line { time, level, message: message.trim(), fields })
                    .unwrap_or_default()
            }
            LogFormat::Text => {
                let fields: String =
                    fields.iter().map(|(name, value)| format!(" {name}={value}")).collect();
                format!("{time} {level}: {}{fields}", one_line(message, usize::MAX))
            }
        };
        self.line(&[(None, &line)]);
    }

    /// Writes `pieces`, or `message` as JSON.
    fn tell(&self, level: Level, message: &str, pieces: &[(Option<Style>, &str)]) {
        let format = self.state().format;
        match format {
            LogFormat::Text => self.line(pieces),
            LogFormat::Json => self.log(level, message, &Fields::new()),
        }
    }

    /// A remark for someone who is watching.
    pub(crate) fn aside(&self, remark: &str) {
        self.progress(&[(Some(Style::Dim), remark)]);
    }

    /// A line for someone who is watching.
    pub(crate) fn progress(&self, pieces: &[(Option<Style>, &str)]) {
        if self.watched {
            self.line(pieces);
        }
    }

    /// Spins beside what is being waited for, until something else is.
    pub(crate) fn busy(&self, doing: &str) {
        if !self.watched || variable("TERM").is_some_and(|name| name == "dumb") {
            return;
        }
        let mut state = self.state();
        state.end_line();
        let since = state.spinner.take().map_or_else(Instant::now, |(_, since)| since);
        state.spinner = Some((one_line(doing, SPINNER_WIDTH), since));
        state.draw_spinner();
        if !std::mem::replace(&mut state.ticking, true) {
            let screen = self.clone();
            std::thread::spawn(move || screen.tick());
        }
    }

    fn tick(&self) {
        loop {
            std::thread::sleep(FRAME_TIME);
            let mut state = self.state();
            state.draw_spinner();
            state.ticking = state.spinner.is_some();
            if !state.ticking {
                return;
            }
        }
    }

    /// Writes part of a reply to standard output.
    pub(crate) fn stream(&self, text: &str) {
        let text = safe(text);
        if !text.is_empty() {
            let mut state = self.state();
            state.stop_spinner();
            state.mid_line = !text.ends_with('\n');
            // The reply is stored all the same, and a terminal that has gone has no reader.
            let _ = terminal::print(&text);
        }
    }

    /// Leaves the cursor at the start of an empty line, with nothing spinning.
    pub(crate) fn settle(&self) {
        let mut state = self.state();
        state.stop_spinner();
        state.end_line();
    }

    fn line(&self, pieces: &[(Option<Style>, &str)]) {
        let paint = |&(style, text): &(Option<Style>, &str)| match style {
            Some(style) => self.palette.paint(style, safe(text)),
            None => safe(text).into_owned(),
        };
        let line = pieces.iter().map(paint).collect::<String>() + "\n";
        let mut state = self.state();
        state.end_line();
        let spinner = state.spinner.clone();
        state.stop_spinner();
        write(&line);
        state.spinner = spinner;
        state.draw_spinner();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
