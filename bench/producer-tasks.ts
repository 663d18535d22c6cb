import { task } from "heddle";

task("identity", (value: number) => value);
