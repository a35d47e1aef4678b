// Where each switch goes on the map.

const MARGIN = 92, LEVEL_GAP = 120, HOST_BAR = 16, MIN_PITCH = 3.5, MAX_PITCH = 140;
const MAX_SPREAD = 600, SPREADING_ROUNDS = 30;

let switches = new Map();

// Numbers the connected pieces of the switches that pass the test, in the order of their names.
function pieces(belongs) {
	const piece = new Map();
	for (const first of switches.values()) {
		if (!belongs(first) || piece.has(first))
			continue;
		const number = piece.size;
		piece.set(first, number);
		for (const stack = [first]; stack.length;)
			for (const next of stack.pop().peers)
				if (belongs(next) && !piece.has(next)) {
					piece.set(next, number);
					stack.push(next);
				}
	}
	return piece;
}

// Places one level in groups with gaps between them, on as many lines as it needs.
function placeLevel(row, groupOf, width, top) {
	const groups = new Set(row.map(s => groupOf.get(s))).size;
	const gap = groups * 2 > row.length ? 0 : Math.min(14, width / groups / 5);
	const room = width - gap * (groups - 1);
	const lines = Math.ceil(row.length * MIN_PITCH / room);
	const pitch = room / Math.ceil(row.length / lines);
	const w = Math.min(pitch, MAX_PITCH) - Math.min(6, pitch / 4), h = lines > 1 ? 7 : 24;

	row.sort((a, b) => groupOf.get(a) - groupOf.get(b));
	let gaps = 0;
	row.forEach((s, i) => {
		gaps += i && groupOf.get(s) !== groupOf.get(row[i - 1]) ? gap : 0;
		const x = MARGIN + gaps + (Math.floor(i / lines) + 0.5) * pitch;
		Object.assign(s, { x, y: top + i % lines * (h + 1) + h / 2, w, h });
	});
	const bottom = top + lines * (h + 1);
	row.forEach(s => Object.assign(s, { top, bottom }));
	return bottom;
}

// Pods fall out as the pieces below the top level, and planes as those above the leaves.
function placeLevels(levels, width, top, layer) {
	const highest = levels[0];
	const pods = pieces(s => s.level < highest), planes = pieces(s => s.level > 0);
	let bottom;

	for (const level of levels) {
		const row = [...switches.values()].filter(s => s.level === level);
		bottom = placeLevel(row, level === highest ? planes : pods, width - MARGIN, top);
		const y = (top + bottom) / 2;
		svg(layer, "text", { class: "level", x: 0, y: y - 7 }, level ? `Level ${level}` : "Leaves");
		svg(layer, "text", { class: "level", x: 0, y: y + 7 }, count(row.length, "switch", "switches"));
		top = bottom + LEVEL_GAP * Math.min(1, 2.5 / (levels.length - 1));
	}
	svg(layer, "text", { class: "level", x: 0, y: bottom + HOST_BAR }, "Hosts");
	return bottom + HOST_BAR + 46;
}

// The planner's rule: in a tree, few trunks join switches of one level.
function isMesh() {
	const ends = [...switches.values()].flatMap(a => [...a.peers].map(b => a.level === b.level));
	return switches.size > 2 && 16 * ends.filter(Boolean).length > ends.length;
}

function hopsFrom(first) {
	const hops = new Map([[first, 0]]);
	for (const [s, count] of hops)
		for (const peer of s.peers)
			if (!hops.has(peer))
				hops.set(peer, count + 1);
	return hops;
}

// Moves each pair toward the distance that their hops call for (Zheng, Pawar and Goodman, 2018).
function spread(all) {
	const pairs = all.flatMap(a => [...hopsFrom(a)].filter(([b]) => a.guid < b.guid).map(([b, hops]) => [a, b, hops]));
	const longest = pairs.reduce((most, pair) => Math.max(most, pair[2]), 1);

	for (let round = 0; round < SPREADING_ROUNDS; round++) {
		const step = longest ** 2 * (0.05 / longest ** 2) ** (round / (SPREADING_ROUNDS - 1));
		for (let i = 0; i < pairs.length; i++) {
			const [a, b, hops] = pairs[(i * 1000003 + round) % pairs.length];
			const dx = a.x - b.x, dy = a.y - b.y, length = Math.hypot(dx, dy) || 1e-3;
			const pull = Math.min(step / hops ** 2, 1) * (length - hops) / length / 2;
			a.x -= pull * dx;
			a.y -= pull * dy;
			b.x += pull * dx;
			b.y += pull * dy;
		}
	}
}

// Each takes the nearest free cell of a grid, so that none hides another or a link to one.
function snap(all, width, height, cellWidth, cellHeight) {
	const range = axis => [Math.min(...all.map(s => s[axis])), Math.max(...all.map(s => s[axis]))];
	const [[left, right], [top, bottom]] = [range("x"), range("y")], free = new Set();

	for (let x = cellWidth / 2; x <= width - cellWidth / 2; x += cellWidth)
		for (let y = 44; y <= height - 44; y += cellHeight)
			free.add([x, y]);
	for (const s of all) {
		const x = cellWidth / 2 + (s.x - left) / (right - left || 1) * (width - cellWidth);
		const y = 44 + (s.y - top) / (bottom - top || 1) * (height - 88);
		const far = cell => Math.hypot(cell[0] - x, cell[1] - y);
		const cell = [...free].reduce((best, next) => far(next) < far(best) ? next : best);
		free.delete(cell);
		[s.x, s.y] = cell;
	}
}

// A torus or a dragonfly has no levels. One that is too large to spread out stays a ring.
function placeMesh(width) {
	const all = [...switches.values()], isSmall = all.length <= 64, isSpread = all.length <= MAX_SPREAD;
	const [w, h] = isSmall ? [56, 20] : isSpread ? [10, 10] : [4, 4];
	const [cellWidth, cellHeight] = [w + 24, h + 24];
	const height = Math.max(560, isSpread ? 88 + 2 * cellHeight * all.length / Math.floor(width / cellWidth) : 0);

	all.forEach((s, i) => {
		const angle = 2 * Math.PI * i / all.length;
		s.x = width / 2 + Math.sin(angle) * (width / 2 - 70);
		s.y = height / 2 - Math.cos(angle) * (height / 2 - 60);
	});
	if (isSpread) {
		spread(all);
		snap(all, width, height, cellWidth, cellHeight);
	}
	all.forEach(s => Object.assign(s, { w, h, top: s.y - h / 2, bottom: s.y + h / 2, inMesh: true }));
	return height;
}
