// Where a graph's nodes go. Each has a cell of a honeycomb to itself, so labels never overlap,
// and it keeps that cell while it stays, so the picture does not jump.

const CELL = { width: 112, height: 72 };
const FULLEST = 0.68;
const PASSES = 12;

export class Placing {
  #cells = [];
  #places = new Map();

  constructor(width, height) {
    const columns = Math.max(2, Math.floor(width / CELL.width));
    const rows = Math.floor(height / CELL.height);
    this.cellWidth = width / columns;
    for (let row = 0; row < rows; row++) {
      for (let column = (row % 2) / 2; column <= columns - 1; column++) {
        const [x, y] = [(column + 0.5) * this.cellWidth, (row + 0.26) * (height / rows)];
        this.#cells.push({ x, y, remoteness: Math.hypot(x / width - 0.5, y / height - 0.5) });
      }
    }
    this.room = Math.floor(this.#cells.length * FULLEST);
  }

  /** A cell for each key of `neighbours`, a map from a node to those that it is linked to. */
  place(neighbours) {
    const places = this.#places;
    for (const node of places.keys()) if (!neighbours.has(node)) places.delete(node);
    const fresh = groupByGroup(neighbours).filter((node) => !places.has(node));
    for (const node of fresh) {
      const taken = new Set(places.values());
      const free = this.#cells.filter((cell) => !taken.has(cell));
      const costs = free.map((cell) => this.#cost(node, cell, neighbours));
      places.set(node, free[costs.indexOf(Math.min(...costs))]);
    }
    for (let pass = 0; pass < PASSES && this.#improve(fresh, neighbours); pass++);
    return places;
  }

  /** Linked nodes want to be near, and strangers a little apart. */
  #cost(node, cell, neighbours) {
    let cost = cell.remoteness * 0.2;
    for (const [other, place] of this.#places) {
      if (other === node) continue;
      const steps = Math.hypot(
        (cell.x - place.x) / this.cellWidth,
        (cell.y - place.y) / CELL.height / 1.15,
      );
      if (neighbours.get(node).includes(other)) cost += steps ** 2;
      else if (steps < 1.2) cost += 0.15;
    }
    return cost;
  }

  /** Tries each of `movable` in each cell that is free or holds another of them. */
  #improve(movable, neighbours) {
    const places = this.#places;
    const cost = (nodes) =>
      nodes.reduce((sum, n) => sum + this.#cost(n, places.get(n), neighbours), 0);
    let improved = false;
    for (const node of movable) {
      for (const cell of this.#cells) {
        const from = places.get(node);
        const holder = [...places.keys()].find((other) => places.get(other) === cell);
        if (holder !== undefined && !movable.includes(holder)) continue;
        const movers = holder === undefined ? [node] : [node, holder];
        const put = (...cells) => movers.forEach((mover, at) => places.set(mover, cells[at]));
        const before = cost(movers);
        put(cell, from);
        if (cost(movers) < before - 1e-6) improved = true;
        else put(from, cell);
      }
    }
    return improved;
  }
}

/** The connected groups, largest first, each in the order of a walk from its busiest node. */
export function groupsOf(neighbours) {
  const busiest = [...neighbours.keys()].sort(
    (a, b) => neighbours.get(b).length - neighbours.get(a).length,
  );
  const groups = [];
  for (const start of busiest) {
    if (groups.some((group) => group.has(start))) continue;
    const group = new Set([start]);
    for (const node of group) neighbours.get(node).forEach((other) => group.add(other));
    groups.push(group);
  }
  return groups.sort((a, b) => b.size - a.size);
}

const groupByGroup = (neighbours) => groupsOf(neighbours).flatMap((group) => [...group]);
