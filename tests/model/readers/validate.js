// Prints each error and warning that Khronos's validator finds in a .glb, then its count of triangles.
import { readFileSync } from 'node:fs';
import validator from 'gltf-validator';

const { issues, info } = await validator.validateBytes(new Uint8Array(readFileSync(process.argv[2])));
for (const { severity, code, pointer } of issues.messages) {
  if (severity <= 1) console.log(code, pointer);
}
console.log(info.totalTriangleCount);
