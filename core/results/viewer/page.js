// Starts the viewer on the page's model. It follows the viewer's bundle in one module, which is
// where createViewer comes from.
const textOf = (id) => document.getElementById(id).textContent;
const note = document.getElementById('note');
const opening = JSON.parse(textOf('opening'));

// The viewer's field of view is that of the window's longer side.
const longer = Math.max(innerWidth, innerHeight, 1);
const tangent = Math.max(opening.span[0] * longer / Math.max(innerWidth, 1),
                         opening.span[1] * longer / Math.max(innerHeight, 1));
const WIDEST_FOV = 100;
const fov = Math.min(Math.max(360 / Math.PI * Math.atan(tangent), opening.leastFov), WIDEST_FOV);

const off = { enabled: false };
const settings = {
  version: 2,
  tonemapping: 'none',
  highPrecisionRendering: false,
  background: { color: opening.background },
  postEffectSettings: { sharpness: off, bloom: off, grading: off, vignette: off, fringing: off },
  animTracks: [],
  cameras: [{ initial: { position: opening.eye, target: opening.target, fov } }],
  annotations: [],
  startMode: 'default',
};

const held = textOf('model');  // Empty if the model is streamed.
createViewer({
  container: document.body,
  settings,
  contentUrl: opening.content,
  contents: held ? fetch(`data:application/octet-stream;base64,${held}`) : undefined,
  noanim: true,
}).then(({ app, events, state }) => {
  const place = (entity) => {
    if (entity?.name !== 'gsplat') return;
    entity.setLocalPosition(...opening.position);
    entity.setLocalRotation(...opening.rotation);
    entity.setLocalScale(opening.scale, opening.scale, opening.scale);
  };
  place(app.root.findByName('gsplat'));
  app.root.on('childinsert', place);
  note.remove();
  document.querySelector('.sse-controlsHintClose').click();  // That help would hide the subject.
  events.once('loaded:changed', () => {
    state.cameraMode = opening.controls;
    document.body.dataset.controls = state.cameraMode;  // Tells whoever waits that it is ready.
  });
}, (error) => {
  note.textContent = `This browser cannot show the model, which needs WebGL 2. ${error}`;
});
