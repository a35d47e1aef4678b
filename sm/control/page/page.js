"use strict";
// Hosts choose their own names, so nothing from the daemon is ever treated as markup.

const REFRESH_MS = 5000, MAX_ROWS = 100, MAX_BADGES = 12, MAX_EVENTS = 10, MAX_FOUND_NAMES = 20;
const MARGIN = 92, LEVEL_GAP = 120, HOST_BAR = 16, MIN_PITCH = 3.5, MAX_PITCH = 140;
const CHARACTER_WIDTH = 7;

const $ = selector => document.querySelector(selector);
const count = (n, one, many = one + "s") => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
const portName = end => !end ? "" : end.port ? `${end.node} port ${end.port}` : end.node;
const localTime = time => new Date(time).toLocaleString("sv");

let switches = new Map(), findings = [], drains = [], drawnVersion;

function duration(seconds) {
	const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]]
		.find(([, size]) => seconds >= Math.min(2 * size, size * size)) ?? ["ms", 0.001];
	return seconds < 0.001 ? "under 1 ms" : `${Math.round(seconds / size)} ${unit}`;
}

function html(tag, className, ...children) {
	const element = Object.assign(document.createElement(tag), { className });
	element.append(...children);
	return element;
}

function svg(parent, tag, attributes, text = "") {
	const element = document.createElementNS($("#drawing").namespaceURI, tag);
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.textContent = text;
	return parent.appendChild(element);
}

// Layout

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
function placeLevels(levels, width, layer) {
	const highest = levels[0];
	const pods = pieces(s => s.level < highest), planes = pieces(s => s.level > 0);
	let top = 36, bottom;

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

// A torus or a dragonfly has no levels.
function placeRing(width) {
	const height = 460, side = Math.max(4, Math.min(22, 900 / switches.size));
	[...switches.values()].forEach((s, i) => {
		const angle = 2 * Math.PI * i / switches.size;
		const x = width / 2 + Math.sin(angle) * Math.min(width / 2 - 70, 420);
		const y = height / 2 - 15 - Math.cos(angle) * (height / 2 - 60);
		const w = switches.size <= 20 ? 64 : side;
		Object.assign(s, { x, y, w, h: side, top: y - side / 2, bottom: y + side / 2, ring: true });
	});
	return height;
}

// Drawing

// The four points of a cable's curve.
function curve(a, b) {
	if (a.ring)
		return [[a.x, a.y], [a.x, a.y], [b.x, b.y], [b.x, b.y]];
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
		.flatMap(a => [...a.peers].filter(b => a.guid <= b.guid).map(b => [a, b]));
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

function drawSwitch(layer, s, style = "") {
	const w = style ? Math.max(s.w, 5) : s.w;
	const box = svg(layer, "rect", {
		class: style, x: s.x - w / 2, y: s.y - s.h / 2, width: w, height: s.h, rx: Math.min(4, w / 4),
	});
	box.onpointerenter = () => showFocus([s], true);
	box.onpointerleave = showSearch;
	if (nameFits(s))
		svg(layer, "text", { class: "inside", x: s.x, y: s.y }, s.label);
}

function markSwitch(layer, claim, s, style) {
	drawSwitch(layer, s, style);
	if (!claim || nameFits(s) || s.namedBy === claim)
		return;
	s.namedBy = claim;
	if (s.level || s.ring)
		drawName(layer, claim, s.x, s.top - 11, -1, s.label, style);
	else
		drawName(layer, claim, s.x, s.bottom + HOST_BAR + 12, 1, s.label, style);
}

// Draws a link, and returns its curve; or nothing, if neither end is on the map.
function markLink(layer, claim, ends, style) {
	const [a, b] = ends.map(end => switches.get(end?.guid)).filter(Boolean);
	if (!a)
		return;
	const points = b ? curve(a, b) : hostCable(a);
	svg(layer.firstChild, "path", { class: style, d: pathOf(points) });
	for (const s of b ? [a, b] : [a])
		markSwitch(layer, b && claim, s, style);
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
		const points = markLink(group(), labelled && claim, ends, style);
		if (points && labelled)
			drawBadge(badges, claim, points, i + 1, style);
	});
	for (const drain of drains) {
		if (drain.kind === "cable")
			markLink(group(), claim, [drain.at, drain.other_end], "drained");
		else if (switches.has(drain.at.guid))
			markSwitch(group(), claim, switches.get(drain.at.guid), "drained");
	}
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
		`${count(first.neighbours.length, "trunk")}, ${count(first.host_port_count, "host port")}`;
	const left = Math.min(first.x + first.w / 2 + 8, $("#map").clientWidth - tip.offsetWidth);
	Object.assign(tip.style, { left: `${left}px`, top: `${first.bottom + 4}px` });
}

function showSearch() {
	const text = $("#find").value.trim().toLowerCase();
	showFocus([...switches.values()]
		.filter(s => text && (s.name.toLowerCase().includes(text) || s.guid === text)));
}

function drawMap() {
	$("#fabric").hidden = !switches.size;
	if (!switches.size)
		return;
	const width = $("#map").clientWidth, all = [...switches.values()];
	const levels = [...new Set(all.map(s => s.level))].sort((a, b) => b - a);
	const layer = newLayer("switches"), mostHosts = Math.max(...all.map(s => s.host_port_count));
	const height = levels.length > 1 || all.length < 3 ?
		placeLevels(levels, width, layer) : placeRing(width);

	$("#drawing").style.height = `${height}px`;
	drawCables(width, height);
	for (const s of all) {
		if (s.host_port_count && !s.ring)
			svg(layer, "rect", {
				class: "hosts", x: s.x - s.w / 2, y: s.bottom + 2,
				width: s.w, height: Math.max(2, HOST_BAR * s.host_port_count / mostHosts),
			});
		drawSwitch(layer, s);
	}
	drawMarks();
	showSearch();
}

// Tables and tiles

function fillTable(section, rows) {
	$(section).hidden = !rows.length;
	$(`${section} tbody`).replaceChildren(...rows.map(cells =>
		html("tr", "", ...cells.map(cell => html("td", "", cell)))));
}

const pill = word => html("span", `pill ${word}`, word);

function showFindings(health) {
	fillTable("#health", findings.slice(0, MAX_ROWS).map((f, i) =>
		[i + 1, pill(f.severity), portName(f.port), portName(f.other_end), f.detail]));
	$("#health .quiet").textContent = findings.length > MAX_ROWS ?
		`the worst ${MAX_ROWS} of ${health.critical_count + health.warning_count + health.info_count}` : "";
	[...$("#health tbody").rows].forEach((row, i) => {
		const { port, other_end } = findings[i];
		row.onpointerenter = () => markLink(newLayer("focus"), spaceKeeper(), [port, other_end], "focus");
		row.onpointerleave = showSearch;
	});
}

function stepOf(peer) {
	const words = [peer.in_step ? "in step" : "not in step"];

	if (peer.lag_seconds)
		words.push(`${duration(peer.lag_seconds)} behind`);
	if (peer.same_configuration === false)
		words.push("its configuration differs");
	return words.join(", ");
}

function tilesOf(status, health) {
	const part = (title, { total, active }) => active === total ?
		[title, total, "all active"] : [title, total, `${total - active} not active`, "warning"];

	if (!health)
		return status.other_managers.map(peer =>
			[`Manager at ${portName(peer.manager)}`, peer.state,
				`priority ${peer.priority}; ${stepOf(peer)}`]);
	return [
		["Switches", status.switches, `${count(status.lids, "LID")} in use`],
		part("Host ports", status.host_ports),
		part("Links", status.links),
		["Routing", status.engine, `planned in ${duration(status.last_plan_seconds)}`],
		status.convergences ? ["Last convergence", duration(status.last_convergence_seconds),
			`${duration(status.since_last_convergence_seconds)} ago`] : ["Last convergence", "none", ""],
		["Other managers", status.other_managers.length,
			status.other_managers.map(peer => `${portName(peer.manager)}: ${peer.state}, ${stepOf(peer)}`)
				.join("; ") || "no standby"],
	];
}

function verdictOf(status, health) {
	if (status.alarm)
		return ["critical", "alarm"];
	if (!health)
		return ["info", status.state];
	const words = [health.critical_count && `${health.critical_count} critical`,
		health.warning_count && count(health.warning_count, "warning")].filter(Boolean).join(", ");
	if (words)
		return [health.critical_count ? "critical" : "warning", words];
	return status.converged ? ["good", "healthy"] : ["info", "converging"];
}

function showVerdict([style, words], banner, severity = "critical") {
	Object.assign($("#verdict"), { className: `pill ${style}`, textContent: words });
	Object.assign($("#banner"), {
		hidden: !banner, textContent: banner, className: `banner ${severity}`,
	});
	document.title = `${words} - InfiniBand subnet`;
}

function showStatus(status, health) {
	showVerdict(verdictOf(status, health), status.alarm ?? status.routing_warning,
		status.alarm ? "critical" : "warning");
	$("#manager").textContent = [
		status.state + (status.local_port ? ` at ${portName(status.local_port)}` : ""),
		`up ${duration(status.uptime_seconds)}`, `ibsmd ${status.version}`,
	].join(" · ");
	$("#tiles").replaceChildren(...tilesOf(status, health).map(([title, value, note, style = ""]) =>
		html("div", "", html("dt", "", title),
			html("dd", "", value.toLocaleString("en"), html("small", style, note)))));
}

// Fetching

async function get(name) {
	const reply = await fetch(`api/${name}`);
	if (!reply.ok)
		throw new Error(`status ${reply.status}`);
	return reply.json();
}

async function loadSwitches(routing) {
	const list = routing ? (await get("topology")).switches : [];
	switches = new Map(list.map(s => [s.guid, s]));
	const widest = [];
	for (const s of list) {
		s.peers = new Set(s.neighbours.map(guid => switches.get(guid)));
		// A managed switch wraps its host name as "MF0;name:model/U1".
		s.label = s.name.replace(/^MF0;([^:]+):[^/]*\/U1$/, "$1");
		widest[s.level] = Math.max(widest[s.level] ?? 0, s.label.length);
	}
	list.forEach(s => s.widest = widest[s.level]);
}

async function refresh() {
	const status = await get("status"), routing = "engine" in status;
	const [health, drained, log] = await Promise.all([routing && get("health"), get("drains"), get("events")]);
	const version = [routing, status.convergences, status.switch_names_read, status.switches, status.links?.total].join();

	findings = health ? health.findings : [];
	drains = drained.drains;
	showStatus(status, health);
	showFindings(health);
	fillTable("#drains", drains.slice(0, MAX_ROWS).map(d =>
		[d.kind, portName(d.at), portName(d.other_end), d.state, localTime(d.since)]));
	fillTable("#events", log.events.slice(-MAX_EVENTS).reverse().map(e =>
		[localTime(e.time), ["warning", "error"].includes(e.level) ? pill(e.level) : "", e.message]));
	if (version === drawnVersion) {
		drawMarks();
		return;
	}
	await loadSwitches(routing);
	drawMap();
	drawnVersion = version;
}

async function keepFresh() {
	try {
		await refresh();
	} catch (failure) {
		showVerdict(["critical", "no answer"],
			`The daemon does not answer (${failure.message}). What is shown may be out of date.`);
	}
	setTimeout(keepFresh, REFRESH_MS);
}

$("#find").oninput = showSearch;
addEventListener("resize", drawMap);
matchMedia("(prefers-color-scheme: dark)").onchange = drawMap;
keepFresh();
