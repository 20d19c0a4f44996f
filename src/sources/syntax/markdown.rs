//! The two things that we need from Markdown: its front matter and its title.

pub struct FrontMatter<'a> {
    /// Starts on line 2. `None` where the closing `---` is missing.
    pub yaml: Option<&'a str>,
    pub body: &'a str,
}

pub fn front_matter(text: &str) -> Option<FrontMatter<'_>> {
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().filter(|line| line.trim_end() == "---")?.len();
    let mut end = start;
    for line in lines {
        if matches!(line.trim_end(), "---" | "...") {
            return Some(FrontMatter { yaml: Some(&text[start..end]), body: &text[end + line.len()..] });
        }
        end += line.len();
    }
    Some(FrontMatter { yaml: None, body: text })
}

/// The first heading outside code, else the first line that says anything.
pub fn heading(markdown: &str) -> &str {
    let mut in_code = false;
    let lines = markdown.lines().map(str::trim);
    let mut prose = lines.clone().filter(|line| {
        in_code ^= line.starts_with("```");
        !in_code
    });
    let heading = prose.find_map(|line| line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' '));
    heading.or_else(|| lines.clone().find(|line| line.contains(char::is_alphanumeric))).unwrap_or_default().trim()
}
