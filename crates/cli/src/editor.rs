//! Lines from the user, with editing and history on a terminal.

use std::io::{self, IsTerminal};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use rustyline::config::Configurer;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use crate::history::History;
use crate::input::InputLimit;
use crate::signals::Signals;
use crate::terminal_mode::TerminalMode;

const HISTORY_LINES: usize = 1000;

/// What came of asking for a line.
#[derive(Debug)]
pub(crate) enum Typed {
    Line(String),
    /// Ctrl-C, or a signal.
    Interrupt,
    /// Ctrl-D, or the end of a pipe.
    End,
}

pub(crate) struct Editor {
    /// Absent if the lines come from a pipe.
    terminal: Option<Arc<Mutex<DefaultEditor>>>,
    history: Option<History>,
    pub(crate) limit: InputLimit,
}

impl Editor {
    /// An editor that recalls the lines in `history`, and adds to them.
    pub(crate) fn new(history: Option<History>, limit: InputLimit) -> Result<Self> {
        if !io::stdin().is_terminal() {
            return Ok(Self { terminal: None, history: None, limit });
        }
        let config = Config::builder()
            .behavior(Behavior::PreferTerm)
            .history_ignore_space(true)
            .max_history_size(HISTORY_LINES)?;
        let mut editor = DefaultEditor::with_config(config.build())?;
        for file in history.iter().flat_map(History::files) {
            // A file that cannot be read only makes the history shorter.
            let _ = editor.load_history(&file);
        }
        Ok(Self { terminal: Some(Arc::new(Mutex::new(editor))), history, limit })
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    pub(crate) async fn read(&self, prompt: &'static str, signals: &mut Signals) -> Result<Typed> {
        // A turn can end well in spite of a signal, and no reader may start after that.
        let signalled = signals.unless(async {}).await.is_none();
        if signals.is_terminated() || (signalled && !self.is_terminal()) {
            return Ok(Typed::Interrupt);
        }
        let mode = self.is_terminal().then(TerminalMode::save);
        let (terminal, history, limit) = (self.terminal.clone(), self.history.clone(), self.limit);
        let mut reading = tokio::task::spawn_blocking(move || match terminal {
            Some(editor) => typed_line(&editor, prompt, history.as_ref()),
            None => Ok(limit.read_line()?.map_or(Typed::End, Typed::Line)),
        });
        loop {
            match signals.unless(&mut reading).await {
                Some(read) => return read?.context("cannot read standard input"),
                // The editor gets Ctrl-C as a key, so this one is left over from a turn. To give up
                // now would leave a reader behind, which would swallow the next line.
                None if self.is_terminal() && !signals.is_terminated() => {}
                None => {
                    // The reader cannot be stopped, and would put the mode back only on returning.
                    mode.into_iter().for_each(TerminalMode::restore);
                    return Ok(Typed::Interrupt);
                }
            }
        }
    }
}

fn typed_line(
    editor: &Mutex<DefaultEditor>,
    prompt: &str,
    history: Option<&History>,
) -> Result<Typed> {
    let mut editor = editor.lock().unwrap_or_else(PoisonError::into_inner);
    let line = match editor.readline(prompt) {
        Err(ReadlineError::Interrupted) => return Ok(Typed::Interrupt),
        Err(ReadlineError::Eof) => return Ok(Typed::End),
        read => read?,
    };
    if let (Ok(true), Some(history)) = (editor.add_history_entry(&line), history) {
        // A history that cannot be saved is no reason to lose the line.
        let _ = history.add(&line, editor.config_mut());
    }
    Ok(Typed::Line(line))
}
