//! A dependency graph over indexes. Everything is linear in its size and nothing recurses.

/// Neighbour lists packed into two arrays.
#[derive(Clone, Debug, Default)]
struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    fn new(nodes: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Lists {
        let mut starts = vec![0; nodes + 1];
        pairs.clone().for_each(|(from, _)| starts[from as usize + 1] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        let mut items = vec![0; starts[nodes] as usize];
        let mut next = starts.clone();
        for (from, to) in pairs {
            items[next[from as usize] as usize] = to;
            next[from as usize] += 1;
        }
        Lists { starts, items }
    }

    fn of(&self, node: usize) -> &[u32] {
        &self.items[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    waits_on: Lists,
    holds: Lists,
}

/// The order that the unfinished part of a graph imposes.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// Each wave waits only on earlier ones.
    pub waves: Vec<Vec<usize>>,
    /// Nodes that are in a cycle or wait on one, and so are in no wave.
    pub tangled: Vec<usize>,
    /// For each node, the length of the longest chain that starts with it; 0 if it is in no wave.
    pub chain: Vec<u32>,
    /// The longest chain, first node first.
    pub critical_path: Vec<usize>,
}

impl Graph {
    /// Each edge is a node and something that it waits on.
    pub fn new(nodes: usize, edges: &[(u32, u32)]) -> Graph {
        Graph {
            waits_on: Lists::new(nodes, edges.iter().copied()),
            holds: Lists::new(nodes, edges.iter().map(|&(from, to)| (to, from))),
        }
    }

    fn nodes(&self) -> usize {
        self.holds.starts.len().saturating_sub(1)
    }

    pub fn waits_on(&self, node: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        self.waits_on.of(node).iter().map(|&other| other as usize)
    }

    pub fn holds(&self, node: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        self.holds.of(node).iter().map(|&other| other as usize)
    }

    /// The `open` nodes, each after all that it waits on, and then those for which there is no such place.
    fn sorted(&self, open: &impl Fn(usize) -> bool) -> (Vec<usize>, Vec<usize>) {
        let nodes = || (0..self.nodes()).filter(|&node| open(node));
        let mut waiting = vec![0; self.nodes()];
        nodes().for_each(|node| waiting[node] = self.waits_on(node).filter(|&other| open(other)).count());
        let mut order: Vec<usize> = nodes().filter(|&node| waiting[node] == 0).collect();
        let mut at = 0;
        while let Some(&node) = order.get(at) {
            for held in self.holds(node).filter(|&held| open(held)) {
                waiting[held] -= 1;
                if waiting[held] == 0 {
                    order.push(held);
                }
            }
            at += 1;
        }
        (order, nodes().filter(|&node| waiting[node] > 0).collect())
    }

    pub fn schedule(&self, open: impl Fn(usize) -> bool) -> Schedule {
        let (order, tangled) = self.sorted(&open);
        let mut schedule = Schedule { tangled, chain: vec![0; self.nodes()], ..Schedule::default() };
        let mut wave = vec![0; self.nodes()];
        for &node in &order {
            let after = self.waits_on(node).filter(|&other| open(other)).map(|other| wave[other] + 1);
            wave[node] = after.max().unwrap_or(0);
            schedule.waves.resize_with(schedule.waves.len().max(wave[node] + 1), Vec::new);
            schedule.waves[wave[node]].push(node);
        }
        schedule.waves.iter_mut().for_each(|wave| wave.sort_unstable());
        let chain = &mut schedule.chain;
        for &node in order.iter().rev() {
            chain[node] = 1 + self.holds(node).map(|held| chain[held]).max().unwrap_or(0);
        }
        let head = order.iter().rev().copied().max_by_key(|&node| chain[node]);
        let next = |&node: &usize| self.holds(node).find(|&held| chain[held] > 0 && chain[held] + 1 == chain[node]);
        schedule.critical_path = std::iter::successors(head, next).collect();
        schedule
    }

    /// The groups of `open` nodes that wait on each other, by Kosaraju's two passes.
    pub fn cycles(&self, open: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let (_, tangled) = self.sorted(&open);
        let mut unseen = vec![false; self.nodes()];
        let mut pass = |lists: &Lists, roots: &mut dyn Iterator<Item = usize>| -> Vec<Vec<usize>> {
            tangled.iter().for_each(|&node| unseen[node] = true);
            roots.map(|root| post_order(lists, root, &mut unseen)).collect()
        };
        let finished = pass(&self.waits_on, &mut tangled.iter().copied()).concat();
        let mut groups = pass(&self.holds, &mut finished.into_iter().rev());
        groups.retain(|group| match group[..] {
            [] => false,
            [node] => self.waits_on(node).any(|other| other == node),
            _ => true,
        });
        groups.iter_mut().for_each(|group| group.sort_unstable());
        groups.sort_unstable();
        groups
    }
}

/// The unseen nodes that can be reached from `root`, each after those that it leads to.
fn post_order(lists: &Lists, root: usize, unseen: &mut [bool]) -> Vec<usize> {
    let (mut finished, mut stack) = (Vec::new(), Vec::new());
    if std::mem::take(&mut unseen[root]) {
        stack.push((root, lists.of(root).iter()));
    }
    while let Some((node, rest)) = stack.last_mut() {
        match rest.map(|&next| next as usize).find(|&next| std::mem::take(&mut unseen[next])) {
            Some(next) => stack.push((next, lists.of(next).iter())),
            None => {
                finished.push(*node);
                stack.pop();
            }
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waves_cycles_and_the_critical_path() {
        // 0 ← 1 ← 2 and 0 ← 3; 4 and 5 wait on each other, 6 on them, and 7 on itself.
        let graph = Graph::new(8, &[(1, 0), (2, 1), (3, 0), (4, 5), (5, 4), (6, 5), (7, 7)]);
        let schedule = graph.schedule(|_| true);
        assert_eq!(schedule.waves, [vec![0], vec![1, 3], vec![2]]);
        assert_eq!(schedule.critical_path, [0, 1, 2]);
        assert_eq!(schedule.tangled, [4, 5, 6, 7]);
        assert_eq!(graph.cycles(|_| true), [vec![4, 5], vec![7]]);
        assert_eq!(graph.cycles(|node| node != 4), [vec![7]], "a finished task breaks its cycle");
    }

    #[test]
    fn a_very_long_ring_needs_no_deep_stack() {
        let edges: Vec<_> = (0..200_000).map(|node| (node, (node + 1) % 200_000)).collect();
        let graph = Graph::new(200_000, &edges);
        assert_eq!(graph.cycles(|_| true)[0].len(), 200_000);
        assert_eq!(graph.schedule(|node| node > 0).critical_path.len(), 199_999);
    }
}
