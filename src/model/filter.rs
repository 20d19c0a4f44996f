//! The one filter language of the TUI and `status --filter`.

use nucleo_matcher::pattern::{Atom, AtomKind, CaseMatching, Normalization};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::{AttentionKind, State, TaskView, plain_word};

/// Terms that must all hold. A term is fuzzy text or `field:value,value`, and `!` or `-` before it negates it.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    terms: Vec<(bool, Term)>,
}

#[derive(Clone, Debug)]
enum Term {
    /// With the runs of digits in it, which must be found as they are: 12 is not much like 21, nor like 102.
    Text(Atom, Vec<String>),
    Field(FilterField, Vec<String>),
}

#[derive(Clone, Copy, Debug)]
enum FilterField {
    Id,
    State,
    Role,
    Source,
    Project,
    Needs,
}

impl Filter {
    /// Values other than ids match by their start, so a query that is half typed already narrows the list.
    pub fn parse(query: &str) -> Result<Filter, String> {
        let term = |word: &str| {
            let (wanted, word) = word.strip_prefix(['!', '-']).map_or((true, word), |rest| (false, rest));
            let (name, values) = word.split_once(':').unwrap_or(("", word));
            let field = match name.to_ascii_lowercase().as_str() {
                "id" => FilterField::Id,
                "state" => FilterField::State,
                "role" => FilterField::Role,
                "source" => FilterField::Source,
                "project" => FilterField::Project,
                "needs" => FilterField::Needs,
                // Negated fuzzy text would hide nearly everything.
                _ => {
                    let kind = if wanted { AtomKind::Fuzzy } else { AtomKind::Substring };
                    let atom = Atom::new(word, CaseMatching::Ignore, Normalization::Smart, kind, false);
                    let numbers = word.split(|c: char| !c.is_ascii_digit()).filter(|run| run.len() > 1).map(Into::into);
                    return Ok((wanted || word.is_empty(), Term::Text(atom, numbers.collect())));
                }
            };
            let values: Vec<String> = values.split(',').map(|value| plain_word(value).into()).collect();
            let known: Vec<&str> = match field {
                FilterField::State => {
                    State::ALL.map(State::name).into_iter().chain(["ready", "waiting", "stuck"]).collect()
                }
                FilterField::Needs => AttentionKind::ALL.map(AttentionKind::name).into_iter().chain(["any"]).collect(),
                _ => return Ok((wanted, Term::Field(field, values))),
            };
            match values.iter().find(|value| !known.iter().any(|name| name.starts_with(value.as_str()))) {
                Some(value) => Err(format!("{name}:{value} is not one of {}", known.join(", "))),
                None => Ok((wanted, Term::Field(field, values))),
            }
        };
        Ok(Filter { terms: query.split_whitespace().map(term).collect::<Result<_, _>>()? })
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// A test for the tasks of the project with this name. It holds buffers, so make one for a whole list.
    pub fn test<'a>(&'a self, project: &'a str) -> impl FnMut(&TaskView) -> bool + 'a {
        let (mut matcher, mut line, mut characters) = (None, String::new(), Vec::new());
        move |task| {
            self.terms.iter().all(|(wanted, term)| {
                let holds = match term {
                    Term::Field(field, values) => values.iter().any(|value| has(task, project, *field, value)),
                    Term::Text(atom, numbers) => {
                        line.clear();
                        line.extend([task.source, ":", &task.id, " ", &task.title]);
                        // The source counts only where it is asked for, or its letters would match every query.
                        let asked = atom.needle_text().chars().any(|c| c == ':');
                        let text = if asked { &line } else { &line[task.source.len() + 1..] };
                        let matcher = matcher.get_or_insert_with(|| Matcher::new(Config::DEFAULT));
                        numbers.iter().all(|number| text.contains(number))
                            && atom.score(Utf32Str::new(text, &mut characters), matcher).is_some()
                    }
                };
                holds == *wanted
            })
        }
    }
}

fn has(task: &TaskView, project: &str, field: FilterField, value: &str) -> bool {
    let is = |name: &str| name.starts_with(value);
    match field {
        FilterField::Id => plain_word(&task.id) == value,
        FilterField::State => {
            is(task.state.name())
                || (task.state == State::Queued && is(if task.ready { "ready" } else { "waiting" }))
                || (is("stuck") && task.needs(AttentionKind::Stuck).is_some())
        }
        FilterField::Role => [task.worker(), &task.role].iter().any(|name| !name.is_empty() && is(&plain_word(name))),
        FilterField::Source => is(task.source),
        FilterField::Project => is(&plain_word(project)),
        FilterField::Needs => task.attention().iter().any(|attention| is(attention.kind.name()) || value == "any"),
    }
}
