use foldback_chain::drive::Tool;
use foldback_chain::drive::neural::Neural;
use foldback_chain::llm::Policy;
use foldback_chain::{BuildError, ChainBuilder, Clock, Hooks, Planner};
use foldback_schema::ToolSpec;

use crate::{Conversations, MemoryStore, Robot, Store};

/// Sets up a [`Robot`] with the usual settings.
///
/// For the others, build a [`Chain`](foldback_chain::Chain) and [`Conversations`], and give them to
/// [`Robot::new`].
#[derive(Debug)]
#[must_use]
pub struct RobotBuilder {
    chain: ChainBuilder,
    conversations: Conversations,
    recalls_across_conversations: bool,
}

impl RobotBuilder {
    pub(crate) fn new(chain: ChainBuilder) -> Self {
        Self {
            chain,
            conversations: Conversations::new(MemoryStore::new()),
            recalls_across_conversations: false,
        }
    }

    /// Keeps conversations in this store. The default is in memory.
    pub fn store(self, store: impl Store + 'static) -> Self {
        let conversations = Conversations::new(store).with_clock(self.conversations.clock);
        Self { conversations, ..self }
    }

    /// Dates messages, records and commits by this clock. The default is the system's.
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { conversations: self.conversations.with_clock(clock), ..self }
    }

    /// Lets the model search and read its namespace's other conversations. See
    /// [`Robot::with_recall_across_conversations`].
    pub fn recall_across_conversations(self, is_on: bool) -> Self {
        Self { recalls_across_conversations: is_on, ..self }
    }

    /// Names its chain, in traces and in telemetry.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { chain: self.chain.name(name), ..self }
    }

    /// Sets its system prompt.
    pub fn system(self, system: impl AsRef<str>) -> Self {
        Self { chain: self.chain.system(system), ..self }
    }

    /// Adds a tool.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        Self { chain: self.chain.tool(tool), ..self }
    }

    /// Adds several tools, such as those of an MCP server.
    pub fn tools<T: Tool + 'static>(self, tools: impl IntoIterator<Item = T>) -> Self {
        Self { chain: self.chain.tools(tools), ..self }
    }

    /// Has the model search for the tools that `rule` picks. See [`ChainBuilder::defer_tools`].
    pub fn defer_tools(self, rule: impl Fn(&ToolSpec) -> bool + Send + Sync + 'static) -> Self {
        Self { chain: self.chain.defer_tools(rule), ..self }
    }

    /// Connects its tools to a Neural, which is also asked for the names that they lack.
    pub fn neural(self, neural: &Neural) -> Self {
        Self { chain: self.chain.neural(neural), ..self }
    }

    /// Keeps every request within this many tokens, by a count that errs high.
    pub fn budget(self, tokens: usize) -> Self {
        Self { chain: self.chain.budget(tokens), ..self }
    }

    /// Builds its prompts by this policy. The default is [`Policy::classic`].
    pub fn policy(self, policy: Policy) -> Self {
        Self { chain: self.chain.policy(policy), ..self }
    }

    /// Adds hooks.
    pub fn hooks(self, hooks: Hooks) -> Self {
        Self { chain: self.chain.hooks(hooks), ..self }
    }

    /// Has a planner split each task into parts.
    pub fn planner(self, planner: impl Planner + 'static) -> Self {
        Self { chain: self.chain.planner(planner), ..self }
    }

    /// Limits its calls to the model in one run. The default is 200.
    pub fn max_steps(self, steps: u32) -> Self {
        Self { chain: self.chain.max_steps(steps), ..self }
    }

    /// The robot.
    ///
    /// # Errors
    ///
    /// If a tool was refused, or the environment holds a bad default for the classic policy.
    pub fn build(self) -> Result<Robot, BuildError> {
        let robot = Robot::new(self.chain.build()?, self.conversations);
        Ok(robot.with_recall_across_conversations(self.recalls_across_conversations))
    }
}
