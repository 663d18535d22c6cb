import { task } from "heddle";

export const touch = task("touch", (target: string) => target.length);
