import { Column, Entity, ManyToOne, PrimaryGeneratedColumn } from "typeorm";
import { Author } from "./author.js";

@Entity()
export class Book {
  @PrimaryGeneratedColumn() id!: number;
  // The columns' types come from the metadata.
  @Column() title!: string;
  @Column() isOut!: boolean;
  @ManyToOne(() => Author, (author) => author.books) author!: Author;
}
