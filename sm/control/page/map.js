// The map: switches, cables, and marks on those that matter.

const MAX_BADGES = 12, MAX_FOUND_NAMES = 20, CHARACTER_WIDTH = 7, BUSY_PERCENT = 50;

let findings = [], drains = [], busiest = [], foundSwitches = new Set();

function svg(parent, tag, attributes, text = "") {
	const element = document.createElementNS($("#drawing").namespaceURI, tag);
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = text;
	return parent.appendChild(element);
}

// The four points of a cable's curve.
function curve(a, b) {
	if (a.inMesh) {
		// A bend keeps it clear of the switches between its ends.
		const [dx, dy] = [b.x - a.x, b.y - a.y], bend = a.guid < b.guid ? 0.12 : -0.12;
		const at = t => [a.x + dx * t - dy * bend, a.y + dy * t + dx * bend];
		return [[a.x, a.y], at(1 / 3), at(2 / 3), [b.x, b.y]];
	}
	if (a.level === b.level)
		return [[a.x - 4, a.top], [a.x - 4, a.top - 34], [b.x + 4, b.top - 34], [b.x + 4, b.top]];
	const [upper, lower] = a.level > b.level ? [a, b] : [b, a];
	const middle = (upper.bottom + lower.top) / 2;
	return [[upper.x, upper.bottom], [upper.x, middle], [lower.x, middle], [lower.x, lower.top]];
}

function hostCable(s) {
	const start = [s.x, s.y], end = [s.x, s.bottom + HOST_BAR + 14];
	return [start, start, end, end];
}

const pathOf = ([start, ...rest]) => `M${start}C${rest.join(" ")}`;
const pointOn = (points, t) => [0, 1].map(axis => points.reduce((sum, point, i) =>
	sum + point[axis] * [1, 3, 3, 1][i] * t ** i * (1 - t) ** (3 - i), 0));

// Sound cables are many, so they are drawn fainter the more there are, and on a canvas.
function drawCables(width, height) {
	const canvas = $("#cables"), scale = Math.max(devicePixelRatio, 2);
	const pairs = [...switches.values()]
		.flatMap(a => [...a.peers].filter(b => a.guid <= b.guid && !a.lost && !b.lost).map(b => [a, b]));
	Object.assign(canvas, { width: width * scale, height: height * scale });
	const pen = canvas.getContext("2d");

	pen.scale(scale, scale);
	pen.strokeStyle = getComputedStyle(canvas).getPropertyValue("--cable");
	pen.globalAlpha = Math.max(0.02, Math.min(0.55, 6 / Math.sqrt(pairs.length)));
	pen.lineWidth = pairs.length > 2000 ? 0.5 : 1;
	for (const [a, b] of pairs)
		pen.stroke(new Path2D(pathOf(curve(a, b))));
}

// Returns a function that takes a box, and says whether it was still free.
function spaceKeeper() {
	const taken = [];
	return (x, y, w, h) => !taken.some(([X, Y, W, H]) =>
		Math.abs(x - X) < (w + W) / 2 && Math.abs(y - Y) < (h + H) / 2) && taken.push([x, y, w, h]);
}

// If its place is taken, a name tries the next line away from the switch.
function drawName(layer, claim, x, y, away, name, style) {
	const w = name.length * CHARACTER_WIDTH + 8;
	x = Math.max(w / 2, Math.min(x, $("#map").clientWidth - w / 2));
	y = [y, y + 14 * away].find(line => claim(x, line, w, 14));
	if (y)
		svg(layer, "text", { class: `name ${style}`, x, y }, name);
}

const nameFits = s => s.h > 12 && s.widest * CHARACTER_WIDTH + 4 < s.w;

// Where switches are too narrow for their names, those stand upright below or above them.
function drawUprightName(layer, s) {
	const y = s.level ? s.top - 5 : s.bottom + HOST_BAR + 6;
	svg(layer, "text", { class: s.level ? "upright" : "upright below", transform: `translate(${s.x} ${y}) rotate(-90)` },
		s.label);
}

function drawSwitch(layer, s, style = "") {
	const w = style ? Math.max(s.w, 5) : s.w;
	const box = svg(layer, "rect", {
		class: style, x: s.x - w / 2, y: s.y - s.h / 2, width: w, height: s.h, rx: Math.min(4, w / 4),
	});
	box.onpointerenter = () => showFocus([s], true);
	box.onpointerleave = showFound;
	box.onclick = () => showPorts(s.name, s.guid);
	if (nameFits(s))
		svg(layer, "text", { class: `inside ${style}`, x: s.x, y: s.y }, s.label);
}

function markSwitch(layer, claim, s, style) {
	if (style)
		drawSwitch(layer, s, style);
	if (!claim || nameFits(s) || s.isUpright || s.namedBy === claim)
		return;
	s.namedBy = claim;
	if (s.level || s.inMesh)
		drawName(layer, claim, s.x, s.top - 11, -1, s.label, style);
	else
		drawName(layer, claim, s.x, s.bottom + HOST_BAR + 12, 1, s.label, style);
}

const colouredEnds = new Set(["critical", "warning", "focus"]);

// Draws a link, and returns its curve; or nothing, if neither end is on the map.
function markLink(layer, claim, ends, style) {
	const [a, b] = ends.map(end => switches.get(end?.guid)).filter(Boolean);
	if (!a)
		return;
	const points = b ? curve(a, b) : hostCable(a);
	svg(layer.firstChild, "path", { class: style, d: pathOf(points) });
	for (const s of b ? [a, b] : [a])
		markSwitch(layer, b && claim, s, colouredEnds.has(style) ? style : "");
	if (!b && claim)
		drawName(layer, claim, a.x, points[3][1] + 20, 1,
			ends.find(end => end && end.guid !== a.guid)?.node ?? a.name, style);
	return points;
}

function drawBadge(layer, claim, points, number, style) {
	const toHost = points[0][0] === points[3][0] && points[0] === points[1];
	const place = (toHost ? [1] : [0.5, 0.35, 0.65, 0.2, 0.8]).map(t => pointOn(points, t))
		.find(([x, y]) => claim(x, y, 19, 19));
	if (!place)
		return;
	svg(layer, "circle", { class: style, cx: place[0], cy: place[1], r: 10 });
	svg(layer, "text", { class: "inside", x: place[0], y: place[1] }, number);
}

function newLayer(id) {
	$(`#${id}`)?.remove();
	const layer = svg($("#drawing"), "g", { id });
	svg(layer, "g", {}); // for lines, under the rest
	return layer;
}

// The worst are laid out first, to get their labels, and then raised over the others.
function drawMarks() {
	const layer = newLayer("marks"), claim = spaceKeeper(), seen = new Set();
	const group = () => {
		const g = svg(layer, "g", {});
		svg(g, "g", {});
		layer.prepend(g);
		return g;
	};
	const badges = svg(layer, "g", {});

	findings.forEach((finding, i) => {
		const ends = [finding.port, finding.other_end], key = ends.map(portName).sort().join();
		if (finding.severity === "info" || seen.has(key))
			return;
		const labelled = seen.add(key).size <= MAX_BADGES;
		const style = finding.drained ? "drained" : finding.severity;
		const whole = !finding.port.port && switches.get(finding.port.guid);
		if (whole) {
			markSwitch(group(), labelled && claim, whole, whole.lost ? "lost" : style);
			return;
		}
		const points = markLink(group(), labelled && claim, ends, style);
		if (points && labelled)
			drawBadge(badges, claim, points, i + 1, style);
	});
	for (const drain of drains) {
		const style = drain.state === "in-use" ? "in-use" : "drained";
		if (drain.kind === "cable")
			markLink(group(), claim, [drain.at, drain.other_end], style);
		else if (switches.has(drain.at.guid))
			markSwitch(group(), claim, switches.get(drain.at.guid), style);
	}
	for (const link of busiest.filter(link => link.use_percent >= BUSY_PERCENT))
		markLink(group(), null, [link.from, link.to], "busy");
}

function showFocus(chosen, withTip) {
	const layer = newLayer("focus"), claim = spaceKeeper(), tip = $("#tip"), [first] = chosen;

	layer.style.pointerEvents = "none";
	for (const peer of chosen.length === 1 ? first.peers : [])
		svg(layer.firstChild, "path", { class: "focus", d: pathOf(curve(first, peer)) });
	chosen.forEach((s, i) => markSwitch(layer, !withTip && i < MAX_FOUND_NAMES && claim, s, "focus"));
	tip.hidden = !withTip;
	if (!withTip)
		return;
	tip.textContent = `${first.name}\n${first.guid}\n` +
		(first.lost ? "lost" : `${count(first.neighbours.length, "trunk")}, ${count(first.host_port_count, "host port")}`);
	const left = Math.min(first.x + first.w / 2 + 8, $("#map").clientWidth - tip.offsetWidth);
	Object.assign(tip.style, { left: `${left}px`, top: `${first.bottom + 4}px` });
}

function showFound() {
	showFocus([...foundSwitches].map(guid => switches.get(guid)).filter(Boolean));
}

// Returns the room that upright names need above the map, and below it.
function chooseNames(all, levels) {
	const widest = [], rowOf = s => s.inMesh ? 0 : s.level;

	for (const s of all)
		widest[rowOf(s)] = Math.max(widest[rowOf(s)] ?? 0, s.label.length);
	for (const s of all) {
		s.widest = widest[rowOf(s)];
		s.isUpright = !s.inMesh && !nameFits(s) && s.w >= 11 && (!s.level || s.level === levels[0]);
	}
	const room = ends => Math.max(0, ...all.filter(s => s.isUpright && ends(s)).map(s => s.widest * CHARACTER_WIDTH - 24));
	return [room(s => s.level), room(s => !s.level)];
}

function drawMap() {
	$("#fabric").hidden = !switches.size;
	if (!switches.size)
		return;
	const width = $("#map").clientWidth, all = [...switches.values()];
	const levels = [...new Set(all.map(s => s.level))].sort((a, b) => b - a);
	const layer = newLayer("switches"), mostHosts = Math.max(...all.map(s => s.host_port_count));
	const place = top => isMesh() ? placeMesh(width) : placeLevels(levels, width, top, layer);
	let height = place(36);
	const [above, below] = chooseNames(all, levels);

	if (above) {
		layer.replaceChildren(layer.firstChild);
		height = place(36 + above);
	}
	height += below;
	$("#drawing").style.height = `${height}px`;
	drawCables(width, height);
	for (const s of all) {
		if (s.host_port_count && !s.inMesh)
			svg(layer, "rect", {
				class: "hosts", x: s.x - s.w / 2, y: s.bottom + 2,
				width: s.w, height: Math.max(2, HOST_BAR * s.host_port_count / mostHosts),
			});
		drawSwitch(layer, s, s.lost ? "lost" : "");
		if (s.isUpright)
			drawUprightName(layer, s);
	}
	drawMarks();
	showFound();
}

function loadSwitches(topology) {
	const list = [...topology.switches, ...topology.lost_switches.map(s => ({ ...s, lost: true }))];

	list.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
	switches = new Map(list.map(s => [s.guid, Object.assign(s, { peers: new Set() })]));
	for (const s of list) {
		for (const peer of s.neighbours.map(guid => switches.get(guid)).filter(Boolean)) {
			s.peers.add(peer);
			peer.peers.add(s);
		}
		// A managed switch wraps its host name as "MF0;name:model/U1". Namesakes end in a GUID.
		s.label = s.name.replace(/^MF0;([^:]+):[^/]*\/U1/, "$1").replace(/^.* \(0x\w+(\w{6})\)$/, "\u2026$1");
		s.host_port_count ??= 0;
	}
}
